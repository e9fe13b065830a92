package datafile

import (
	"bytes"
	"context"
	"slices"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/bloom"
	"github.com/skep-lake/skep/internal/parquetfile"
	"github.com/skep-lake/skep/internal/storage"
)

// The footer keys that bound a file's record keys.
const (
	MinKey = "hoodie_min_record_key"
	MaxKey = "hoodie_max_record_key"
)

// output counts the bytes that go to a file.
type output struct {
	storage.Writer
	size int64
}

func (o *output) Write(data []byte) (int, error) {
	n, err := o.Writer.Write(data)
	o.size += int64(n)
	return n, err
}

func (o *output) commit(stat hudi.WriteStat) (hudi.WriteStat, error) {
	stat.FileSize, stat.TotalWriteBytes = o.size, o.size
	return stat, o.Commit()
}

// Base is a base file being written. Its Abort can be deferred.
type Base struct {
	format      *Format
	name        string
	out         *output
	parquet     *parquetfile.Writer
	stat        hudi.WriteStat
	names       constant
	keys        bloom.Builder
	least, most []byte
	inherited   map[string]string // the footer of an earlier file that has the same keys
}

// CreateBase starts a base file.
func (f *Format) CreateBase(ctx context.Context, files storage.FS, target Target) (*Base, error) {
	file, err := files.Create(ctx, target.Path())
	if err != nil {
		return nil, err
	}
	b := &Base{format: f, name: target.Name, out: &output{Writer: file}, stat: target.stat()}
	if b.parquet, err = parquetfile.NewWriter(b.out, f.Stored, f.Parquet); err != nil {
		file.Abort()
		return nil, err
	}
	return b, nil
}

// Write adds rows that have the format's Stored columns. All but their file name is written as it is.
func (b *Base) Write(rows *batch.Batch) error {
	b.addKeys(rows.Columns[KeyColumn], 0, rows.Len())
	return b.parquet.Write(b.names.named(rows, b.format.Stored, b.name))
}

func (b *Base) addKeys(keys *batch.Vector, from, to int) {
	for row := from; row < to; row++ {
		key := keys.Bytes(row)
		b.keys.Add(key)
		if bytes.Compare(key, b.most) > 0 {
			b.most = append(b.most[:0], key...)
		}
		if b.least == nil || bytes.Compare(key, b.least) < 0 {
			b.least = append(b.least[:0], key...)
		}
	}
	b.stat.NumWrites += int64(to - from)
}

// Size returns about how large the file would be if it ended now.
func (b *Base) Size() int64 { return b.parquet.Size() + b.stat.NumWrites*bloom.EncodedBytesPerKey }

// Close makes the file durable. It is for the caller to say in the statistics how many rows are
// inserts, updates and deletes.
func (b *Base) Close() (hudi.WriteStat, error) {
	b.parquet.SetMetadata("parquet.avro.schema", b.format.avro)
	b.parquet.SetMetadata("writer.model.name", "avro")
	b.describeKeys()
	if err := b.parquet.Close(); err != nil {
		return b.stat, err
	}
	return b.out.commit(b.stat)
}

func (b *Base) describeKeys() {
	footer := b.inherited
	if footer == nil {
		footer = map[string]string{bloom.TypeKey: bloom.Type, bloom.FilterKey: b.keys.Encode()}
		if SortsAsInJava(b.least) && SortsAsInJava(b.most) {
			footer[MinKey], footer[MaxKey] = string(b.least), string(b.most)
		}
	}
	for _, key := range []string{bloom.TypeKey, bloom.FilterKey, MinKey, MaxKey} {
		if value, ok := footer[key]; ok {
			b.parquet.SetMetadata(key, value)
		}
	}
}

// Abort discards the file unless it has been closed.
func (b *Base) Abort() { b.out.Abort() }

// SortsAsInJava reports whether a key has the same place among all others in UTF-8 and in UTF-16,
// which holds unless it has a character from U+E000 on. Only such a key is of use as a bound.
func SortsAsInJava(key []byte) bool { return len(key) > 0 && slices.Max(key) < 0xee }
