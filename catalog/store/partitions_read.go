package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/wire"
)

// maxSharedDescriptors bounds the memory that one list spends on descriptors.
const maxSharedDescriptors = 8 << 20

// selectPartitions runs a query over a selection. run reports whether it found anything.
//
// A selection may depend on the table's keys. They are taken from the cache, and the statement finds
// the table only if it still has them. So a result that is not empty is right; an empty one, or a
// refusal, is checked against the table.
func (s *Store) selectPartitions(ctx context.Context, name catalog.TableName, columns string, selection Selection, limit int,
	run func(sql string, args []any) (found bool, err error),
) error {
	keys, known := s.keys.get(name)
	for {
		var refusal error
		if known || !selection.needsKeys {
			var q query
			table := "(SELECT id FROM tables WHERE database = " + q.arg(name.Database) + " AND name = " + q.arg(name.Table)
			if selection.needsKeys {
				table += " AND keys = " + q.arg(keys.encoded)
			}
			q.add("SELECT ", columns)
			if refusal = selection.from(&q, table+")", keys.columns); refusal == nil {
				q.add(q.limit(limit))
				args, err := q.arguments()
				if err != nil {
					return err
				}
				if found, err := run(q.sql.String(), args); found || err != nil {
					return err
				}
			}
		}
		current, err := s.partitionKeys(ctx, name)
		if err != nil {
			return err
		}
		if !selection.needsKeys || known && bytes.Equal(current.encoded, keys.encoded) {
			return refusal
		}
		keys, known = current, true
	}
}

func (s *Store) partitionKeys(ctx context.Context, name catalog.TableName) (keys partitionKeys, err error) {
	err = s.readRow(ctx, func() error { return catalog.NoSuchTable(name) },
		`SELECT keys FROM tables WHERE database = $1 AND name = $2`, []any{name.Database, name.Table}, &keys.encoded)
	if err == nil {
		err = wire.Decode(string(keys.encoded), &keys.columns)
	}
	if err == nil {
		s.keys.put(cloneName(name), keys, 4*len(keys.encoded))
	}
	return keys, err
}

// CountPartitions returns the number of partitions in a selection.
func (s *Store) CountPartitions(ctx context.Context, name catalog.TableName, selection Selection) (count int64, err error) {
	err = s.selectPartitions(ctx, name, "1", selection, -1, func(sql string, args []any) (bool, error) {
		err := s.readRow(ctx, nil, "SELECT count(*) FROM ("+sql+") selected", args, &count)
		return count > 0, err
	})
	return count, err
}

// allPartitionNames joins names in runs: one row for each costs twice the time, and one for all has no bound.
// A limit that the planner cannot see makes it walk the index, however few rows it expects.
const allPartitionNames = `WITH RECURSIVE run (names, id, more) AS (
		SELECT '' COLLATE "C", id, true FROM tables WHERE database = $1 AND name = $2
		UNION ALL
		SELECT next.names, id, next.count = 2000 FROM run, LATERAL (
			SELECT string_agg(name, E'\n') AS names, count(*) FROM (
				SELECT name FROM partitions WHERE table_id = run.id AND name > split_part(run.names, E'\n', -1)
				ORDER BY name LIMIT (SELECT 2000)) p) next
		WHERE run.more)
	SELECT names FROM run`

// PartitionNames lists up to limit partitions of a selection in order. A negative limit is none.
func (s *Store) PartitionNames(ctx context.Context, name catalog.TableName, selection Selection, limit int) (*List[string], error) {
	return remembered(ctx, s, selection.question(name, "names", limit), func() (*List[string], error) {
		if selection.write == nil && limit < 0 {
			return s.everyPartitionName(ctx, name)
		}
		return s.partitionNames(ctx, name, selection, limit)
	})
}

func (s *Store) everyPartitionName(ctx context.Context, name catalog.TableName) (*List[string], error) {
	list, err := readList(ctx, s, (*List[string]).addNames, allPartitionNames, name.Database, name.Table)
	if err == nil && list.count == 0 {
		if _, err := s.partitionKeys(ctx, name); err != nil { // the table may be missing
			list.Close()
			return nil, err
		}
	}
	return list, err
}

func (s *Store) partitionNames(ctx context.Context, name catalog.TableName, selection Selection, limit int) (list *List[string], err error) {
	err = s.selectPartitions(ctx, name, "name", selection, limit, func(sql string, args []any) (found bool, err error) {
		list.Close()
		list, err = readList(ctx, s, (*List[string]).addNames, sql, args...)
		return err == nil && list.count > 0, err
	})
	if err != nil {
		list.Close()
		return nil, err
	}
	return list, nil
}

// errUnshared means that a list's descriptors are too many to hold, or went before they were fetched.
var errUnshared = errors.New("descriptors must come with their partitions")

// Partitions returns up to limit partitions of a selection in order of name. A negative limit is none.
func (s *Store) Partitions(ctx context.Context, name catalog.TableName, selection Selection, limit int) (*List[*catalog.Partition], error) {
	return remembered(ctx, s, selection.question(name, "partitions", limit), func() (*List[*catalog.Partition], error) {
		list, err := s.partitions(ctx, name, selection, limit, "descriptor, location, body")
		if errors.Is(err, errUnshared) {
			return s.partitions(ctx, name, selection, limit,
				"descriptor, location, body, (SELECT body FROM descriptors d WHERE d.table_id = p.table_id AND d.hash = p.descriptor)")
		}
		return list, err
	})
}

// Partition returns the partition of a selection that picks one, or catalog.ErrNotFound.
func (s *Store) Partition(ctx context.Context, name catalog.TableName, selection Selection) (wire.Encoded[catalog.Partition], error) {
	list, err := s.Partitions(ctx, name, selection, -1)
	if err != nil {
		return "", err
	}
	if list.count == 0 {
		list.Close()
		return "", selection.NotFound(name)
	}
	const listHeader = 5
	data, err := list.encoded(16)
	if err != nil {
		return "", err
	}
	return wire.Encoded[catalog.Partition](data[listHeader:]), nil
}

func (s *Store) partitions(ctx context.Context, name catalog.TableName, selection Selection, limit int, columns string) (list *List[*catalog.Partition], err error) {
	err = s.selectPartitions(ctx, name, columns, selection, limit, func(sql string, args []any) (found bool, err error) {
		list.Close()
		var b partitionListBuilder
		list, err = readList(ctx, s, func(l *List[*catalog.Partition], values [][]byte) error {
			if l.count == 0 {
				b = partitionListBuilder{table: name}
			}
			return b.add(l, values)
		}, sql, args...)
		if err != nil || list.count == 0 {
			return false, err
		}
		return true, b.fillPrefixes(ctx, s, list)
	})
	if err != nil {
		list.Close()
		return nil, err
	}
	return list, nil
}

type partitionListBuilder struct {
	table catalog.TableName
	// hashes[i] is the descriptor of prefix i+1.
	hashes   []hash
	prefixes map[hash]int
	last     int
}

func (b *partitionListBuilder) add(l *List[*catalog.Partition], values [][]byte) error {
	const maxHashes = 4096
	h := hash(values[0])
	var start int
	if len(values) > 3 {
		start = l.begin(0)
		l.records = appendPrefix(l.records, b.table, string(values[3]))
	} else {
		if b.last == 0 || h != b.hashes[b.last-1] {
			if b.last = b.prefixes[h]; b.last == 0 {
				if len(b.hashes) == maxHashes {
					return errUnshared
				}
				if b.prefixes == nil {
					b.prefixes = map[hash]int{}
				}
				b.hashes = append(b.hashes, h)
				b.last, b.prefixes[h] = len(b.hashes), len(b.hashes)
			}
		}
		start = l.begin(b.last)
	}
	l.records = appendSuffix(l.records, h != hash{}, values[1], values[2])
	return l.end(start, 1)
}

func (b *partitionListBuilder) fillPrefixes(ctx context.Context, s *Store, l *List[*catalog.Partition]) error {
	descriptors, err := s.lookUpDescriptors(b.table, b.hashes, func(sql string, args []any, visit func([][]byte) error) error {
		return s.read(ctx, func(conn *pgx.Conn) error { return eachRow(ctx, conn, sql, args, visit) })
	})
	size := 0
	for _, descriptor := range descriptors {
		if size += len(descriptor); size > maxSharedDescriptors {
			return errUnshared
		}
		l.prefixes = append(l.prefixes, string(appendPrefix(make([]byte, 0, 256+len(descriptor)), b.table, descriptor)))
	}
	return err
}

// lookUpDescriptors returns a descriptor for each hash, or errUnshared. A hash names its content, so
// cached ones cannot be out of date.
func (s *Store) lookUpDescriptors(table catalog.TableName, hashes []hash, run func(string, []any, func([][]byte) error) error) ([]string, error) {
	descriptors := make([]string, len(hashes))
	var missing []hash
	var positions []int
	for i, h := range hashes {
		var ok bool
		if descriptors[i], ok = s.descriptors.get(h); !ok && h != (hash{}) {
			missing, positions = append(missing, h), append(positions, i)
		}
	}
	if missing == nil {
		return descriptors, nil
	}
	err := run(`SELECT n, (SELECT body FROM descriptors WHERE hash = h AND table_id = (SELECT id FROM tables WHERE database = $1 AND name = $2))
		FROM unnest($3::uuid[]) WITH ORDINALITY u (h, n)`, []any{table.Database, table.Table, missing}, func(values [][]byte) error {
		if values[1] == nil {
			return errUnshared
		}
		n, descriptor := binary.BigEndian.Uint64(values[0])-1, string(values[1])
		descriptors[positions[n]] = descriptor
		s.descriptors.put(missing[n], descriptor, len(descriptor))
		return nil
	})
	return descriptors, err
}
