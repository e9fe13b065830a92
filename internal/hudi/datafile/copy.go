package datafile

import (
	"slices"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/internal/hudi/bloom"
	"github.com/skep-lake/skep/internal/parquetfile"
)

// CanPatch reports whether an earlier base file can be given to Patch.
func (b *Base) CanPatch(old *parquetfile.File) bool {
	return old.Metadata[bloom.FilterKey] != "" && b.parquet.CanPatch(old)
}

// Patch starts the file with the rows of an earlier one. Rows has a stored row of the same key for each
// edit that is no drop. Write may follow only if more is set.
func (b *Base) Patch(old *parquetfile.File, edits []parquetfile.Edit, rows *batch.Batch, more bool) error {
	if !more && rows.Len() == len(edits) {
		b.inherited, b.stat.NumWrites = old.Metadata, old.Rows
	} else if err := b.addKeysLeft(old, edits); err != nil {
		return err
	}
	return b.parquet.Patch(old, parquetfile.Patch{
		Edits: edits, Rows: rows, Same: []int{KeyColumn}, Constants: map[int]string{fileNameColumn: b.name}, More: more,
	})
}

func (b *Base) addKeysLeft(old *parquetfile.File, edits []parquetfile.Edit) error {
	var first int64
	for rows, err := range old.Batches([]int{KeyColumn}, nil) {
		if err != nil {
			return err
		}
		keys, from := rows.Columns[0], 0
		for ; len(edits) > 0 && edits[0].Row < first+int64(keys.Len()); edits = edits[1:] {
			if row := int(edits[0].Row - first); edits[0].Drop {
				b.addKeys(keys, from, row)
				from = row + 1
			}
		}
		b.addKeys(keys, from, keys.Len())
		first += int64(keys.Len())
	}
	return nil
}

// CopyGroup adds new rows that are encoded already: a row group of a file that has the format's codec,
// the record key and the table's columns.
func (b *Base) CopyGroup(from *parquetfile.File, group int, stamper *Stamper) error {
	return b.parquet.CopyGroup(from, group, func(yield func(*batch.Batch, error) bool) {
		for rows, err := range from.Batches([]int{0}, []int{group}) {
			if err == nil {
				b.addKeys(rows.Columns[0], 0, rows.Len())
				rows = b.names.named(stamper.Stamp(rows.Columns[0], nil), nil, b.name)
				rows.Columns = slices.Delete(rows.Columns, KeyColumn, KeyColumn+1)
			}
			if !yield(rows, err) {
				return
			}
		}
	})
}
