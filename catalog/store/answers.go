package store

import (
	"context"
	"crypto/sha256"
	"slices"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/wire"
)

// Engines ask for the same long lists for each query that they plan. A Store remembers the answer to a
// question that comes twice, and gives it again for as long as PostgreSQL says, in each call, that the
// version of its owner is the same. The owner of partitions is their table, and that of table names
// their database. Versions are random and never return.

// minRemembered is the shortest list that takes much longer to read than a version does.
const minRemembered = 50

// A question is all that an answer depends on, besides what its owner's version covers.
type question struct {
	// Owner has no Table if it is a database.
	Owner catalog.TableName
	// Asks names what is listed, and Picks how it is selected. Without Picks, nothing is remembered.
	Asks, Picks string
	Words       []string
	Limit       int64
}

type questionKey = [sha256.Size]byte

func (q question) key() questionKey {
	return sha256.Sum256(wire.Append(make([]byte, 0, 256+32*len(q.Words)), &q))
}

// An answer has no records until it is worth keeping them.
type answer struct {
	version  int64
	count    int
	prefixes []string
	records  []byte
}

// remembered returns what read would.
func remembered[T any](ctx context.Context, s *Store, q question, read func() (*List[T], error)) (*List[T], error) {
	if q.Picks == "" {
		return read()
	}
	key := q.key()
	known, asked := s.answers.get(key)
	var version int64
	if asked {
		var err error
		if version, err = s.versionOf(ctx, q.Owner); err != nil {
			return nil, err
		}
		if version == known.version && known.records != nil {
			return &List[T]{count: known.count, prefixes: known.prefixes, records: known.records}, nil
		}
	}
	list, err := read()
	if err != nil || !asked && (list.count < minRemembered || list.file != nil) {
		return list, err
	}
	next, size := answer{version: version}, 0
	// An owner that has changed since the last time may well change again before the next.
	if version != 0 && (known.version == 0 || known.version == version) && list.file == nil {
		if after, err := s.versionOf(ctx, q.Owner); err == nil && after == version {
			next.count, next.prefixes, next.records = list.count, list.prefixes, slices.Clone(list.records)
			size = list.Size()
		}
	}
	s.answers.put(key, next, size)
	return list, nil
}

// versionOf returns 0 for an owner that does not exist.
func (s *Store) versionOf(ctx context.Context, owner catalog.TableName) (version int64, err error) {
	sql, args := `SELECT tables_version FROM databases WHERE name = $1`, []any{owner.Database}
	if owner.Table != "" {
		sql, args = `SELECT partitions_version FROM tables WHERE database = $1 AND name = $2`, append(args, owner.Table)
	}
	err = s.readRow(ctx, func() error { return nil }, sql, args, &version)
	return version, err
}
