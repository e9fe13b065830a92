package datafile

import (
	"context"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/internal/avro"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/logfile"
	"github.com/skep-lake/skep/internal/storage"
)

// blockSize bounds a data block, which readers hold in memory whole.
const blockSize = 16 << 20

// Log is a log file being written. Blocks go in the order of the calls. Its Abort can be deferred.
type Log struct {
	format  *Format
	target  Target
	out     *output
	stat    hudi.WriteStat
	encoder *avro.Encoder
	names   constant
	records logfile.RecordBuffer
}

// CreateLog starts a log file on a slice whose base file has the given name, or "" if it has none.
func (f *Format) CreateLog(ctx context.Context, files storage.FS, target Target, baseFile string) (*Log, error) {
	file, err := files.Create(ctx, target.Path())
	if err != nil {
		return nil, err
	}
	l := &Log{format: f, target: target, out: &output{Writer: file}, stat: target.stat(), encoder: avro.NewEncoder()}
	l.stat.LogVersion, l.stat.BaseFile, l.stat.LogFiles = target.File(0).LogVersion, &baseFile, []string{target.Name}
	return l, nil
}

// Write adds rows that have the format's Stored columns.
func (l *Log) Write(rows *batch.Batch) error {
	rows = l.names.named(rows, l.format.Stored, l.target.FileID)
	for row := range rows.Len() {
		if l.records.Add(l.encoder.Row(rows, row)); l.records.Size() >= blockSize {
			if err := l.flush(); err != nil {
				return err
			}
		}
	}
	l.stat.NumWrites += int64(rows.Len())
	return nil
}

// Delete adds a block that deletes keys.
func (l *Log) Delete(keys [][]byte) error {
	if err := l.flush(); err != nil || len(keys) == 0 {
		return err
	}
	_, err := l.out.Write(logfile.AppendDeleteBlock(nil, l.target.Instant, l.format.DeleteVersion, l.target.Partition, keys))
	return err
}

func (l *Log) flush() error {
	if l.records.Size() == 0 {
		return nil
	}
	return l.records.WriteBlock(l.out, l.target.Instant, l.format.avro)
}

// Close makes the file durable. See [Base.Close].
func (l *Log) Close() (hudi.WriteStat, error) {
	if err := l.flush(); err != nil {
		return l.stat, err
	}
	return l.out.commit(l.stat)
}

// Abort discards the file unless it has been closed.
func (l *Log) Abort() { l.out.Abort() }
