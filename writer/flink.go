package writer

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/keygen"
	"github.com/skep-lake/skep/internal/hudi/logfile"
	"github.com/skep-lake/skep/internal/options"
	"github.com/skep-lake/skep/internal/parquetfile"
)

// Parse sets options from their names in Hudi's Flink connector, which docs/options.md lists. An
// unknown name is an error that gives the nearest known one.
func (o *Options) Parse(named map[string]string) error {
	o.properties = maps.Clone(o.properties) // a copy of o may share it
	var index indexOptions
	var forSync map[string]string
	known := slices.Concat(o.tableOptions(), index.known(o), o.writeOptions(), o.serviceOptions(), o.lockOptions(), o.syncOptions(&forSync), options.Storage(&o.Storage))
	if err := errors.Join(options.Parse(named, known...), o.Sync.Parse(forSync)); err != nil {
		return err
	}
	index.apply(o)
	return nil
}

// checked accepts the given values of an option that changes nothing, as skep always behaves as all of them ask.
func checked(values []string, names ...string) options.Option {
	words := map[string]bool{}
	for _, value := range values {
		words[value] = true
	}
	return options.Enum(new(bool), words, names...)
}

func named[T ~string](values ...T) map[string]T {
	words := map[string]T{}
	for _, value := range values {
		words[string(value)] = value
	}
	return words
}

func (o *Options) setProperty(name, value string) error {
	if o.properties == nil {
		o.properties = map[string]string{}
	}
	o.properties[name] = value
	return nil
}

func (o *Options) tableOptions() []options.Option {
	property := func(key string, names ...string) options.Option {
		return options.Func(func(value string) error { return o.setProperty(key, value) }, names...)
	}
	flag := func(key string) options.Option {
		return options.Func(func(value string) error {
			on, err := strconv.ParseBool(value)
			if err != nil {
				return fmt.Errorf("%q is not one of false, true", value)
			}
			return o.setProperty(key, strconv.FormatBool(on))
		}, key)
	}
	return []options.Option{
		checked([]string{"hudi"}, "connector"),
		options.String(&o.Path, "path"),
		options.Enum(&o.Type, named(CopyOnWrite, MergeOnRead), "table.type"),
		options.List(&o.Key, "hoodie.datasource.write.recordkey.field"),
		options.List(&o.PartitionBy, "hoodie.datasource.write.partitionpath.field"),
		options.String(&o.Precombine, "precombine.field", "write.precombine.field"),
		options.Bool(&o.Changelog, "changelog.enabled"),
		property(hudi.PropKeyGenClass, "hoodie.datasource.write.keygenerator.class"),
		property(hudi.PropPayloadClass, "payload.class", "write.payload.class"),
		property(hudi.PropVersion, "write.table.version", propWriteVersion),
		flag(hudi.PropHiveStyle),
		flag(hudi.PropURLEncode),
		options.Prefix(o.setProperty, keygen.TimePrefix),
	}
}

// indexOptions are two of Flink's options that together make an Index.
type indexOptions struct{ kind, scope Index }

func (x *indexOptions) known(o *Options) []options.Option {
	return []options.Option{
		options.Enum(&x.kind, map[string]Index{"FLINK_STATE": GlobalIndex, "BUCKET": BucketIndex}, "index.type"),
		options.Enum(&x.scope, map[string]Index{"true": GlobalIndex, "false": PartitionIndex}, "index.global.enabled"),
		checked([]string{"true", "false"}, "index.bootstrap.enabled"),
		options.Int(&o.Buckets, 1, 1, propBuckets),
		options.List(&o.BucketFields, propBucketFields),
		options.Int(&o.IndexMemory, 1, mebibyte, "skep.index.memory"),
	}
}

func (x indexOptions) apply(o *Options) {
	switch {
	case x.kind == BucketIndex:
		o.Index = BucketIndex
	case x.scope != "":
		o.Index = x.scope
	case x.kind != "":
		o.Index = x.kind
	}
}

func (o *Options) writeOptions() []options.Option {
	// Each of Flink's stages has a width of its own. Ours take turns, so the least is the bound.
	tasks := func(name string) options.Option {
		return options.Func(func(value string) error {
			n, err := strconv.Atoi(value)
			if err != nil || n < 1 {
				return fmt.Errorf("%q is not a whole number of at least 1", value)
			}
			if o.Parallelism == 0 || n < o.Parallelism {
				o.Parallelism = n
			}
			return nil
		}, name)
	}
	return []options.Option{
		options.Enum(&o.Operation, named(Upsert, Insert, BulkInsert, Delete, InsertOverwrite, InsertOverwriteTable), "write.operation"),
		tasks("write.tasks"), tasks("write.bucket_assign.tasks"), tasks("write.index_bootstrap.tasks"),
		checked([]string{"true", "false"}, "write.bulk_insert.shuffle_input"),
		checked([]string{"true", "false"}, "write.bulk_insert.sort_input"),
		options.Int(&o.BufferMemory, 1, mebibyte, "write.sort.memory"),
		options.String(&o.SpillDir, "hoodie.memory.spillable.map.path"),
		options.Int(&o.MaxFileSize, 1, 1, "hoodie.parquet.max.file.size"),
		options.Func(func(value string) (err error) {
			if o.SmallFileLimit, err = strconv.ParseInt(value, 10, 64); err != nil {
				return fmt.Errorf("%q is not a whole number", value)
			} else if o.SmallFileLimit == 0 {
				o.SmallFileLimit = -1
			}
			return nil
		}, "hoodie.parquet.small.file.limit"),
		options.Int(&o.RecordSize, 1, 1, "hoodie.copyonwrite.record.size.estimate"),
		options.Bool(&o.InsertCluster, "write.insert.cluster"),
		options.Func(func(value string) error {
			o.Compression = value
			_, err := parquetfile.ParseCodec(value)
			return err
		}, "hoodie.parquet.compression.codec"),
		options.Enum(&o.DeleteBlockVersion, map[string]int{"2": logfile.KryoDeletes, "3": logfile.AvroDeletes}, "skep.delete.block.version"),
		options.Bool(&o.NullMissingColumns, nullMissingOption),
		options.String(&o.ID, "write.client.id"),
		options.Func(func(value string) (err error) {
			if o.DropMetadataTable = value == "false"; !o.DropMetadataTable {
				err = errors.New("skep does not keep a metadata table, so only false is supported")
			}
			return err
		}, "metadata.enabled", propMetadataEnable),
	}
}

// nullMissingOption is Hudi's own name for it.
const nullMissingOption = "hoodie.write.set.null.for.missing.columns"

func (o *Options) lockOptions() []options.Option {
	const prefix = "hoodie.write.lock."
	return []options.Option{
		checked([]string{"SINGLE_WRITER", "OPTIMISTIC_CONCURRENCY_CONTROL"}, "hoodie.write.concurrency.mode"),
		checked([]string{"LAZY"}, propFailedWrites),
		options.Enum(&o.Lock.Provider, named(FilesystemLock, MetastoreLock), prefix+"provider"),
		options.Int(&o.Lock.Wait, 1, time.Millisecond, prefix+"wait_time_ms"),
		options.String(&o.Lock.Path, prefix+"filesystem.path"),
		options.Int(&o.Lock.Expiry, 0, time.Minute, prefix+"filesystem.expire"),
		options.String(&o.Lock.Metastore, prefix+"hivemetastore.uris"),
		options.String(&o.Lock.Database, prefix+"hivemetastore.database"),
		options.String(&o.Lock.Table, prefix+"hivemetastore.table"),
	}
}

func (o *Options) syncOptions(rest *map[string]string) []options.Option {
	return append(options.Sync(rest), options.Func(func(value string) (err error) {
		if o.SyncPath, err = strconv.ParseBool(value); err != nil {
			return fmt.Errorf("%q is not one of false, true", value)
		}
		o.NoSync = !o.SyncPath
		return nil
	}, "hive_sync.enable", "hive_sync.enabled"))
}
