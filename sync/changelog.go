package hivesync

import (
	"context"
	"maps"
	"path"
	"slices"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/catalog/schema"
	"github.com/skep-lake/skep/internal/avro"
	"github.com/skep-lake/skep/internal/ddl"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/logfile"
	"github.com/skep-lake/skep/internal/parquetfile"
)

// hasOperationColumn takes nil for a missing entry.
func hasOperationColumn(entry *catalog.Table) bool {
	return entry != nil && slices.ContainsFunc(ddl.AllColumns(entry), func(c catalog.Column) bool { return c.Name == hudi.ColOperation })
}

// writesOperations reports whether the table is in changelog mode, which only its data files tell. Like
// Hudi's sync it looks at one file of the last commit to write any, and takes a failure for a no.
func writesOperations(ctx context.Context, t *hudi.Table) bool {
	for _, instant := range slices.Backward(t.Timeline.Commits()) {
		commit, err := t.Commit(ctx, instant)
		if err != nil {
			return false
		}
		for _, partition := range slices.Sorted(maps.Keys(commit.WriteStats)) {
			if files := commit.WriteStats[partition]; len(files) > 0 {
				columns, err := columnsOfFile(ctx, t, files[0].Path)
				return err == nil && columns.Index(hudi.ColOperation) >= 0
			}
		}
	}
	return false
}

func columnsOfFile(ctx context.Context, t *hudi.Table, name string) (schema.Schema, error) {
	file, err := t.FS.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if parsed, _ := hudi.ParseFileName(path.Base(name)); !parsed.IsLog() {
		base, err := parquetfile.Open(file, file.Size())
		if err != nil {
			return nil, err
		}
		return base.Schema, nil
	}
	blocks, err := logfile.Scan(file, file.Size())
	for _, block := range slices.Backward(blocks) {
		if text := block.Header[logfile.HeaderSchema]; text != "" {
			return avro.ParseColumns(text)
		}
	}
	return nil, err
}
