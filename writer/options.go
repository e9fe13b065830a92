package writer

import (
	"cmp"
	"runtime"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/skep-lake/skep/catalog/schema"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/logfile"
	hivesync "github.com/skep-lake/skep/sync"
)

// TableType says how a table stores updates.
type TableType = hudi.TableType

// The table types.
const (
	// CopyOnWrite rewrites the files that a commit changes. Every engine reads it.
	CopyOnWrite = hudi.CopyOnWrite
	// MergeOnRead appends changes to logs, which readers merge until a compaction does.
	MergeOnRead = hudi.MergeOnRead
)

// Operation says what a writer does with its rows.
type Operation string

// The operations.
const (
	// Upsert replaces the row that has the same key, or adds one.
	Upsert Operation = hudi.OpUpsert
	// Insert adds rows without looking at their keys.
	Insert Operation = hudi.OpInsert
	// BulkInsert is Insert for a bounded input: it always starts new files, and never commits by itself.
	BulkInsert Operation = hudi.OpBulkInsert
	// Delete removes the rows that have the same keys.
	Delete Operation = hudi.OpDelete
	// InsertOverwrite is BulkInsert in place of all that is in the partitions written to.
	InsertOverwrite Operation = hudi.OpInsertOverwrite
	// InsertOverwriteTable is BulkInsert in place of all that is in the table.
	InsertOverwriteTable Operation = hudi.OpInsertOverwriteTable

	deletePartition Operation = hudi.OpDeletePartition
)

func (op Operation) isKeyed() bool { return op == Upsert || op == Delete }

func (op Operation) replaces() bool {
	return op == InsertOverwrite || op == InsertOverwriteTable || op == deletePartition
}

// Index says how the file group of a key is found.
type Index string

// The indexes.
const (
	// GlobalIndex keeps a key unique in the table, so a row whose partition changes moves.
	GlobalIndex Index = "global"
	// PartitionIndex keeps a key unique in each partition.
	PartitionIndex Index = "partition"
	// BucketIndex hashes a key to one of a fixed number of file groups in its partition. It needs no memory.
	BucketIndex Index = "bucket"
)

// Never is a CommitInterval that leaves committing to the caller, so that any number of rows is one commit.
const Never time.Duration = -1

// Options are the settings of a writer. The zero value upserts into a table that exists.
type Options struct {
	// These describe a table to create. If it exists they may be left out, and must not contradict it.

	// Schema is by default that of the first rows. It may add columns to a table, or widen them.
	Schema schema.Schema
	// Key is by default the column uuid.
	Key         []string
	PartitionBy []string
	// Precombine is the column whose greater value wins between two versions of a row: by default
	// ts, if there is one. Without it, or with NoPrecombine, the later version wins.
	Precombine string
	// InOrder says that rows come in the order of their changes, so that a column ts is not taken for Precombine.
	InOrder bool
	// Type is CopyOnWrite by default.
	Type TableType
	// Index is GlobalIndex by default.
	Index Index
	// Buckets is 4 by default, and BucketFields are the Key.
	Buckets      int
	BucketFields []string
	// Changelog makes a merge-on-read table keep every change, with its kind, until compaction.
	Changelog bool
	// Path is where Open creates the table: by default, in its database's directory.
	Path string

	// These are for this writer alone.

	// Operation is Upsert by default.
	Operation Operation
	// CommitInterval is how long rows wait before the writer commits them by itself: 10 s by default.
	CommitInterval time.Duration
	// OnCommit, if set, is told of each commit that the writer makes or tries by itself. It must not
	// call the writer.
	OnCommit func(Result, error)
	// ID tells this writer's checkpoint from those of the table's other writers.
	ID string
	// NullMissingColumns lets an upsert whose rows lack some of the table's columns set those to null.
	NullMissingColumns bool

	// MaxFileSize is the size at which a new file group starts: 120 MiB by default.
	MaxFileSize int64
	// SmallFileLimit is the size below which a file takes new rows: 100 MiB by default, none if negative.
	SmallFileLimit int64
	// RecordSize is the bytes of a stored row, until commits show it: 1 KiB by default.
	RecordSize int64
	// InsertCluster makes an Insert fill the small files of a copy-on-write table too.
	InsertCluster bool
	// Compression is snappy (the default), zstd, gzip or uncompressed.
	Compression string
	// DeleteBlockVersion is 2 by default, which every Java release reads. hudi-rs reads only 3, which
	// Presto and Hudi before 0.14 cannot.
	DeleteBlockVersion int

	// Parallelism bounds the files that are written at once. By default all cores are used.
	Parallelism int
	// BufferMemory is the bytes of uncommitted rows that stay in memory: 128 MiB by default.
	BufferMemory int64
	// IndexMemory is the same for the keys of those rows, and for the keys of the table: 512 MiB by default.
	IndexMemory int64
	// SpillDir takes what exceeds them. It is the system's temporary folder by default.
	SpillDir string

	// The table services run beside the writes, when commits call for them.
	Compaction CompactionOptions
	Clustering ClusteringOptions
	Cleaning   CleaningOptions
	Archiving  ArchivingOptions
	// OnService, if set, is told of each service that the writer runs or tries by itself; otherwise failures
	// are logged. It may be called concurrently, and must not call the writer.
	OnService func(ServiceResult, error)

	// Lock is a lock to share with Spark or Flink. Writers that are skep need none.
	Lock LockOptions
	// DropMetadataTable consents to deleting Hudi's metadata table, without which a table that has one
	// cannot be written.
	DropMetadataTable bool

	// Sync says how each commit is registered in a metastore. A writer that is opened by name syncs
	// unless NoSync is set; one opened by path only if SyncPath is.
	Sync     hivesync.Options
	NoSync   bool
	SyncPath bool

	// Storage holds settings such as hadoop.fs.s3a.endpoint. They are never stored.
	Storage map[string]string
	// Metrics, if set, is where the writer's metrics are registered.
	Metrics prometheus.Registerer

	// properties are table properties that have no field, such as the key generator's.
	properties map[string]string
}

// NoPrecombine is a Precombine that orders versions by arrival even if there is a column ts.
const NoPrecombine = "no_precombine"

// LockProvider is one of Hudi's lock providers.
type LockProvider string

// The lock providers.
const (
	FilesystemLock LockProvider = "org.apache.hudi.client.transaction.lock.FileSystemBasedLockProvider"
	MetastoreLock  LockProvider = "org.apache.hudi.hive.transaction.lock.HiveMetastoreBasedLockProvider"
)

// LockOptions must be those of the table's Java writers.
type LockOptions struct {
	Provider LockProvider
	// Wait bounds the wait for any of the table's locks: 10 minutes by default.
	Wait time.Duration
	// Path is the directory of a FilesystemLock: by default the table's .hoodie.
	Path string
	// Expiry is the age at which a FilesystemLock is broken: by default never.
	Expiry time.Duration
	// Metastore, Database and Table name a MetastoreLock: by default, the table's own.
	Metastore, Database, Table string
}

const mebibyte = 1 << 20

func (o Options) withDefaults() Options {
	o.Operation = cmp.Or(o.Operation, Upsert)
	if o.CommitInterval = cmp.Or(o.CommitInterval, 10*time.Second); o.Operation == BulkInsert || o.Operation.replaces() {
		o.CommitInterval = Never
	}
	o.MaxFileSize = cmp.Or(o.MaxFileSize, 120*mebibyte)
	o.SmallFileLimit = min(cmp.Or(o.SmallFileLimit, 100*mebibyte), o.MaxFileSize)
	o.RecordSize = cmp.Or(o.RecordSize, 1024)
	o.Compression = cmp.Or(o.Compression, "snappy")
	o.DeleteBlockVersion = cmp.Or(o.DeleteBlockVersion, logfile.KryoDeletes)
	o.BufferMemory = cmp.Or(o.BufferMemory, 128*mebibyte)
	o.IndexMemory = cmp.Or(o.IndexMemory, 512*mebibyte)
	o.setServiceDefaults()
	return o
}

func (o *Options) workers() int { return cmp.Or(o.Parallelism, runtime.GOMAXPROCS(0)) }
