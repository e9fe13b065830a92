package ddl

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/hudi"
)

const repairBatch = 1000

// A repair compares a table's partitions with its key=value directories.
type repair struct{ add, drop, apply bool }

func (p *parser) msck(apply bool) Statement {
	name := p.tableName()
	r := repair{add: true, drop: !apply, apply: apply}
	switch {
	case p.accept("ADD PARTITIONS"):
		r.drop = false
	case p.accept("DROP PARTITIONS"):
		r.add, r.drop = false, true
	case p.accept("SYNC PARTITIONS"):
		r.drop = true
	}
	return r.statement(name)
}

func (r repair) statement(name catalog.TableName) Statement {
	return onTable(name, func(ctx context.Context, s *Session, table *catalog.Table) (*Result, error) {
		result := &Result{Columns: []string{"partition", "state"}}
		if len(table.PartitionKeys) == 0 {
			return result, nil
		}
		// The catalog is listed first, so that a partition made meanwhile does not look lost.
		listed, err := s.Catalog.PartitionNames(ctx, table.TableName())
		if err != nil {
			return nil, err
		}
		unlisted, err := s.findPartitions(ctx, table)
		if err != nil {
			return nil, err
		}
		elsewhere := slices.DeleteFunc(listed, func(name string) bool {
			_, found := unlisted[name]
			delete(unlisted, name)
			return found
		})
		if r.add {
			err = r.addUnlisted(ctx, s, table, unlisted, result)
		}
		if r.drop && err == nil {
			err = r.dropLost(ctx, s, table, elsewhere, result)
		}
		return result, err
	})
}

// A directory is one whose path gives values to the first partition keys.
type directory struct {
	location string
	values   []string
}

// findPartitions returns the directories that give all keys a value, by partition name.
func (s *Session) findPartitions(ctx context.Context, table *catalog.Table) (map[string]directory, error) {
	level := []directory{{location: table.Location()}}
	for _, key := range table.PartitionKeys {
		below, err := hudi.Each(ctx, level, func(ctx context.Context, dir directory) ([]directory, error) {
			return s.directoriesOf(ctx, key, dir)
		})
		if err != nil {
			return nil, err
		}
		level = slices.Concat(below...)
	}
	found := make(map[string]directory, len(level))
	for _, dir := range level {
		found[catalog.PartitionName(table.PartitionKeys, dir.values)] = dir
	}
	return found, nil
}

// directoriesOf asks for each parent anew, so that no link leads it where it may not look.
func (s *Session) directoriesOf(ctx context.Context, key catalog.Column, parent directory) (found []directory, err error) {
	files, name, err := s.Files(ctx, parent.location)
	if err != nil {
		return nil, err
	}
	entries, err := files.List(ctx, name)
	for _, entry := range entries {
		folder, value, _ := strings.Cut(entry.Name, "=")
		if entry.IsDir && value != "" && strings.EqualFold(catalog.UnescapePathName(folder), key.Name) {
			found = append(found, directory{catalog.JoinLocation(parent.location, entry.Name), append(slices.Clip(parent.values), catalog.UnescapePathName(value))})
		}
	}
	return found, err
}

func (r repair) state(found, done string) string {
	if r.apply {
		return done
	}
	return found
}

func (r repair) addUnlisted(ctx context.Context, s *Session, table *catalog.Table, unlisted map[string]directory, result *Result) error {
	for names := range slices.Chunk(slices.Sorted(maps.Keys(unlisted)), repairBatch) {
		var partitions []*catalog.Partition
		for _, name := range names {
			partitions = append(partitions, table.NewPartition(unlisted[name].values, unlisted[name].location))
			result.Add(name, r.state("not in the catalog", "added"))
		}
		if r.apply {
			if err := s.Catalog.AddPartitions(ctx, table.TableName(), partitions, true); err != nil {
				return err
			}
		}
	}
	return nil
}

// dropLost drops those of the named partitions whose own location is gone.
func (r repair) dropLost(ctx context.Context, s *Session, table *catalog.Table, names []string, result *Result) error {
	for batch := range slices.Chunk(names, repairBatch) {
		partitions, err := s.Catalog.PartitionsByNames(ctx, table.TableName(), batch)
		if err != nil {
			return err
		}
		gone, err := hudi.Each(ctx, partitions, s.isLost)
		if err != nil {
			return err
		}
		var lost []string
		for i, partition := range partitions {
			if gone[i] {
				lost = append(lost, catalog.PartitionName(table.PartitionKeys, partition.Values))
				result.Add(lost[len(lost)-1], r.state("not in storage", "dropped"))
			}
		}
		if r.apply {
			if err := s.Catalog.DropPartitions(ctx, table.TableName(), lost, catalog.DropOptions{IfExists: true}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Session) isLost(ctx context.Context, partition *catalog.Partition) (bool, error) {
	files, dir, err := s.Files(ctx, partition.Location())
	if err != nil {
		return false, err
	}
	if _, err = files.Stat(ctx, dir); errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	return false, err
}
