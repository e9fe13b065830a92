package hudi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/internal/avro"
	"github.com/skep-lake/skep/internal/hudi/logfile"
	"github.com/skep-lake/skep/internal/parquetfile"
	"github.com/skep-lake/skep/internal/storage"
)

// ArchivePrefix starts the names of the archive's log files, before table version 8.
const ArchivePrefix = ".commits_.archive."

// archivedBody is the undecoded body of an archived instant: an ArchivedEntry under a schema, or
// without one the bytes that its timeline file had.
type archivedBody struct {
	file   string
	schema *avro.Schema
	data   []byte
}

// Archived returns the completed instants that have left the active timeline, in order of their times.
// It reads the whole archive, once.
func (t *Table) Archived(ctx context.Context) ([]Instant, error) {
	t.archiveMu.Lock()
	defer t.archiveMu.Unlock()
	if t.archived != nil {
		return t.archived, nil
	}
	list, read := t.listArchiveLogs, readArchiveLog
	if t.Config.HasCompletionTimes() {
		list, read = t.listHistory, readHistoryFile
	}
	names, err := list(ctx)
	if err != nil {
		return nil, err
	}
	parts, err := Each(ctx, names, func(ctx context.Context, name string) ([]Instant, error) {
		data, err := t.FS.ReadFile(ctx, name)
		if err != nil {
			return nil, err
		}
		instants, err := read(name, data)
		if err != nil {
			return nil, t.FileError(name, err)
		}
		return instants, nil
	})
	if err != nil {
		return nil, err
	}
	t.archived = append([]Instant{}, furthest(slices.Concat(parts...))...)
	return t.archived, nil
}

// findAnywhere is Timeline.Find that goes on to the archive.
func (t *Table) findAnywhere(ctx context.Context, time string) (instant Instant, found bool, err error) {
	if instant, found = t.Timeline.Find(time); found {
		return instant, true, nil
	}
	archived, err := t.Archived(ctx)
	instant, found = find(archived, time)
	return instant, found, err
}

// InstantsSince returns the instants from a time on, in order. It reads the archive only if it must.
func (t *Table) InstantsSince(ctx context.Context, time string) ([]Instant, error) {
	var archived []Instant
	if t.Timeline.Precedes(time) {
		var err error
		if archived, err = t.Archived(ctx); err != nil {
			return nil, err
		}
	}
	// An instant is in both places while it is being archived.
	all := slices.Concat(t.Timeline.Instants, archived)
	slices.SortStableFunc(all, compareInstants)
	all = slices.CompactFunc(all, func(a, b Instant) bool { return compareInstants(a, b) == 0 })
	return slices.DeleteFunc(all, func(i Instant) bool { return i.Time < time }), nil
}

func bodyInArchive[T any](t *Table, i Instant) (*T, error) {
	body, err := decodeArchived[T](i)
	if err != nil {
		return nil, t.FileError(i.archived.file, fmt.Errorf("instant %s: %w", i.Time, err))
	}
	return body, nil
}

func decodeArchived[T any](i Instant) (*T, error) {
	if i.State != Completed {
		return nil, errors.New("it is archived, and its plan is not read from there")
	}
	if i.archived.schema == nil {
		return ParseBody[T](i.archived.data)
	}
	var entry ArchivedEntry
	if err := avro.Unmarshal(i.archived.schema, i.archived.data, &entry); err != nil {
		return nil, err
	}
	for _, part := range []any{cmp.Or(entry.Replace, entry.Commit), entry.Clean, entry.Rollback} {
		if body, ok := part.(*T); ok && body != nil {
			return body, nil
		}
	}
	return new(T), nil
}

func (t *Table) listArchiveLogs(ctx context.Context) ([]string, error) {
	entries, err := t.FS.List(ctx, t.Config.ArchiveDir)
	var names []string
	for _, entry := range slices.DeleteFunc(entries, func(e storage.Entry) bool { return !strings.HasPrefix(e.Name, ArchivePrefix) }) {
		names = append(names, path.Join(t.Config.ArchiveDir, entry.Name))
	}
	return names, err
}

func readArchiveLog(name string, data []byte) ([]Instant, error) {
	file := bytes.NewReader(data)
	blocks, err := logfile.Scan(file, file.Size())
	if err != nil {
		return nil, err
	}
	var instants []Instant
	for _, block := range blocks {
		if block.Type != logfile.AvroBlock { // an archiver that died is run again
			continue
		}
		written, err := avro.Parse(block.Header[logfile.HeaderSchema])
		if err != nil {
			return nil, err
		}
		for record, err := range logfile.Records(block.Content(file)) {
			var entry struct {
				Time   string `json:"commitTime"`
				Action Action `json:"actionType"`
				State  string `json:"actionState"`
			}
			if err = cmp.Or(err, avro.Unmarshal(written, record, &entry)); err != nil {
				return nil, err
			}
			if entry.State == "COMPLETED" || entry.State == "" {
				body := &archivedBody{name, written, bytes.Clone(record)}
				instants = append(instants, Instant{Time: entry.Time, Action: entry.Action, State: Completed, archived: body})
			}
		}
	}
	return instants, nil
}

// listHistory returns the files of the current manifest. Others are being merged or removed.
func (t *Table) listHistory(ctx context.Context) ([]string, error) {
	version, err := t.FS.ReadFile(ctx, path.Join(t.Config.ArchiveDir, "_version_"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	name := path.Join(t.Config.ArchiveDir, "manifest_"+strings.TrimSpace(string(version)))
	data, err := t.FS.ReadFile(ctx, name)
	if err != nil {
		return nil, err
	}
	var manifest struct{ Files []struct{ FileName string } }
	if err := json.Unmarshal(data, &manifest); err != nil {
		return nil, t.FileError(name, err)
	}
	var names []string
	for _, f := range manifest.Files {
		names = append(names, path.Join(t.Config.ArchiveDir, f.FileName))
	}
	return names, nil
}

func readHistoryFile(name string, data []byte) ([]Instant, error) {
	file, err := parquetfile.Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	var columns []int
	for _, column := range []string{"instantTime", "completionTime", "action", "metadata"} {
		at := file.Schema.Index(column)
		if at < 0 || batch.LayoutOf(file.Schema[at].Type) != batch.BytesLayout {
			return nil, fmt.Errorf("the history has no column %s", column)
		}
		columns = append(columns, at)
	}
	reader := file.NewReader(columns, nil)
	defer reader.Close()
	var instants []Instant
	for {
		b := batch.New(reader.Schema)
		if err := reader.Read(b, 1024); errors.Is(err, io.EOF) {
			return instants, nil
		} else if err != nil {
			return nil, err
		}
		for row := range b.Len() {
			instants = append(instants, Instant{
				Time: string(b.Columns[0].Bytes(row)), Completed: string(b.Columns[1].Bytes(row)),
				Action: Action(b.Columns[2].Bytes(row)), State: Completed,
				archived: &archivedBody{file: name, data: b.Columns[3].Bytes(row)},
			})
		}
	}
}
