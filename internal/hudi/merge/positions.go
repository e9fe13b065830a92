package merge

import (
	"encoding/binary"
	"slices"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
	"github.com/skep-lake/skep/internal/hudi/logfile"
)

// keySource gives what the next rows of a file or a block are matched by.
type keySource func(rows *batch.Batch) (*batch.Vector, error)

// goesByPosition follows Hudi 1.x, which matches log records with stored rows by row number if every
// block gives those, and else by key. The two differ where a key is stored twice.
func (r *sliceReader) goesByPosition(blocks []*logBlock) bool {
	base := r.slice.Base
	return base != nil && !slices.ContainsFunc(blocks, func(b *logBlock) bool { return !b.HasPositionsIn(base.Instant) })
}

func (r *sliceReader) keysOfBlock(b *logBlock) (keySource, error) {
	if !r.byPosition {
		return r.keys, nil
	}
	next, err := b.Positions()
	return positionKeys(next), err
}

// keysOfBase must be shown all rows from the file's first.
func (r *sliceReader) keysOfBase() keySource {
	if !r.byPosition {
		return r.keys
	}
	var rows uint32
	return positionKeys(func() (uint32, error) { rows++; return rows - 1, nil })
}

func positionKeys(next func() (uint32, error)) keySource {
	keys := batch.NewVector(schema.Type{Kind: schema.String})
	return func(rows *batch.Batch) (*batch.Vector, error) {
		keys.Reset()
		for range rows.Len() {
			position, err := next()
			if err != nil {
				return nil, err
			}
			key := positionKey(position)
			keys.AppendBytes(key[:])
		}
		return keys, nil
	}
}

func positionKey(position uint32) (key [4]byte) {
	binary.BigEndian.PutUint32(key[:], position)
	return key
}

// keyByPosition puts row numbers in the place of the keys of a delete block.
func keyByPosition(b *logBlock, deletes []logfile.Delete) error {
	next, err := b.Positions()
	for i := 0; err == nil && i < len(deletes); i++ {
		var position uint32
		position, err = next()
		key := positionKey(position)
		deletes[i].Key = string(key[:])
	}
	return err
}
