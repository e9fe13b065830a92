package hivesync

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/storage"
)

// A verdict says whether a partition belongs in the catalog.
type verdict uint8

const (
	gone verdict = iota
	live
	// undecided has only files of writes that have not completed, as far as this timeline knows.
	undecided
)

// verdicts are keyed by partition path.
type verdicts map[string]verdict

// lookUpBatch bounds the full partitions held at once, each of which has a copy of the columns.
const lookUpBatch = 1000

func (c *comparison) comparePartitions(ctx context.Context) error {
	// The catalog is listed before storage, so that a partition synced meanwhile does not look lost.
	listed := make([][]string, len(c.entries))
	for i, e := range c.entries {
		if e.current != nil && e.since.commit == "" && len(e.wanted.PartitionKeys) > 0 {
			var err error
			if listed[i], err = c.catalog.PartitionNames(ctx, e.name); err != nil {
				return err
			}
		}
	}
	known := map[checkpoint]verdicts{}
	for i, e := range c.entries {
		if e.values.extractor == NonPartitioned {
			continue
		}
		var err error
		if known[e.since] == nil {
			if known[e.since], err = judge(ctx, c.table, e.since); err != nil {
				return err
			}
		}
		if err := c.reconcile(ctx, e, known[e.since], listed[i]); err != nil {
			return err
		}
	}
	return nil
}

// judge decides on the partitions that have changed since a checkpoint, or on all.
func judge(ctx context.Context, t *hudi.Table, since checkpoint) (verdicts, error) {
	found := verdicts{}
	if since.commit == "" {
		dropped, err := readChanges(ctx, t, t.Timeline.Filter(isReplacement), verdicts{})
		if err != nil {
			return nil, err
		}
		partitions, err := t.Walk(ctx, []string{""}, nil)
		if err != nil {
			return nil, err
		}
		return found, found.inspect(ctx, t, partitions, dropped)
	}
	unsynced := since.unsynced(t)
	dropped, err := readChanges(ctx, t, unsynced, found)
	if err != nil || len(unsynced) == 0 {
		return found, err
	}
	// A drop that is synced already counts if it overtook one of these writes, or if an overwrite has
	// emptied its partition again.
	replaces := slices.ContainsFunc(unsynced, isReplacement)
	others := t.Timeline.Filter(func(i hudi.Instant) bool { return isReplacement(i) && (replaces || i.Time > unsynced[0].Time) })
	alsoDropped, err := readChanges(ctx, t, others, verdicts{})
	if err != nil {
		return nil, err
	}
	for path := range alsoDropped {
		if replaces || found[path] == live {
			dropped[path] = true
		}
	}
	partitions, err := hudi.Each(ctx, slices.Collect(maps.Keys(dropped)), t.ListPartition)
	if err != nil {
		return nil, err
	}
	return found, found.inspect(ctx, t, partitions, dropped)
}

func isReplacement(i hudi.Instant) bool { return i.IsCommit() && i.Action == hudi.ActionReplaceCommit }

// readChanges marks the partitions that instants wrote as live, and returns those that they dropped.
// As in Hudi, an overwrite drops nothing until the cleaner has removed the partition.
func readChanges(ctx context.Context, t *hudi.Table, instants []hudi.Instant, written verdicts) (map[string]bool, error) {
	dropped := map[string]bool{}
	for _, i := range instants {
		if i.Action == hudi.ActionClean {
			clean, err := t.Clean(ctx, i)
			if err != nil {
				return nil, err
			}
			for path, partition := range clean.Partitions {
				if partition.IsDeleted {
					dropped[path] = true
				}
			}
			continue
		}
		commit, err := t.Commit(ctx, i)
		if err != nil {
			return nil, err
		}
		for path, files := range commit.WriteStats {
			if len(files) > 0 {
				written[path] = live
			}
		}
		if commit.Operation == hudi.OpDeletePartition {
			for path := range commit.Replaced {
				dropped[path] = true
			}
		}
	}
	return dropped, nil
}

// inspect decides by the files, which settles any order of drops and writes.
func (v verdicts) inspect(ctx context.Context, t *hudi.Table, partitions []hudi.Partition, dropped map[string]bool) error {
	var view *hudi.View
	for _, p := range partitions {
		committed := func(f hudi.File) bool { return t.Timeline.IsCommitted(f.Instant) }
		isLive := slices.ContainsFunc(p.Files, committed)
		if isLive && dropped[p.Path] {
			var err error
			if view == nil {
				if view, err = t.View(ctx, ""); err != nil {
					return err
				}
			}
			remaining, err := view.SlicesIn(ctx, p)
			if err != nil {
				return err
			}
			isLive = len(remaining) > 0
		}
		switch {
		case isLive:
			v[p.Path] = live
		case slices.ContainsFunc(p.Files, func(f hudi.File) bool { return !committed(f) }):
			v[p.Path] = undecided
		default:
			v[p.Path] = gone
		}
	}
	return nil
}

// A candidate is a partition of the table with the names that it may have in the catalog.
type candidate struct {
	path   string
	values []string
	// names start with the one for values.
	names []string
}

func (e *entry) candidates(paths verdicts) []candidate {
	var all []candidate
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if path == "" && len(e.wanted.PartitionKeys) == 0 {
			continue
		}
		spellings, err := e.values.spellings(path)
		if err != nil {
			if paths[path] == live {
				e.differs(BadPartition, fmt.Sprintf("%q", path), err.Error())
			}
			continue
		}
		c := candidate{path: path, values: spellings[0]}
		for _, values := range spellings {
			c.names = append(c.names, catalog.PartitionName(e.wanted.PartitionKeys, values))
		}
		all = append(all, c)
	}
	return all
}

// A listing is what a sync needs of a partition in the catalog.
type listing struct {
	values []string
	// path is the directory from the table's root, or else the whole location.
	path string
	// stale is the partition itself if it does not have the table's columns.
	stale *catalog.Partition
	kept  bool
}

func (c *comparison) listings(ctx context.Context, e *entry, names []string) (map[string]*listing, error) {
	found := map[string]*listing{}
	if e.current == nil {
		return found, nil
	}
	base, root := e.wanted.Location()+"/", c.table.FS.Root()
	for batch := range slices.Chunk(names, lookUpBatch) {
		partitions, err := c.catalog.PartitionsByNames(ctx, e.name, batch)
		if err != nil {
			return nil, err
		}
		for _, p := range partitions {
			l := &listing{path: strings.Clone(relativePath(p.Location(), base, root))}
			for _, value := range p.Values {
				l.values = append(l.values, strings.Clone(value)) // or it would hold on to the whole reply
			}
			if p.Storage == nil || !sameTypes(p.Storage.Columns, e.current.Storage.Columns) {
				l.stale = p
			}
			found[catalog.PartitionName(e.wanted.PartitionKeys, p.Values)] = l
		}
	}
	return found, nil
}

func relativePath(location, base string, root storage.Location) string {
	if path, below := strings.CutPrefix(location, base); below {
		return path
	}
	if place, err := storage.ParseLocation(location); err == nil {
		if path, below := root.Rel(place); below {
			return path
		}
	}
	return location
}

func sameTypes(a, b []catalog.Column) bool {
	return slices.EqualFunc(a, b, func(x, y catalog.Column) bool { return x.Name == y.Name && x.Type == y.Type }) ||
		maps.Equal(typesByName(a), typesByName(b))
}

// reconcile plans an entry's partitions. In a full comparison it is given the names of all that the
// catalog has; otherwise it looks up only those that the paths may have.
func (c *comparison) reconcile(ctx context.Context, e *entry, paths verdicts, names []string) error {
	candidates, full := e.candidates(paths), e.since.commit == ""
	if !full {
		for _, candidate := range candidates {
			names = append(names, candidate.names...)
		}
	}
	listed, err := c.listings(ctx, e, names)
	if err != nil {
		return err
	}
	// Partitions that are where they should be come first, so that none is taken for another's.
	var unlisted []candidate
	for _, candidate := range candidates {
		if paths[candidate.path] != gone && !e.keep(candidate, listed) && paths[candidate.path] == live {
			unlisted = append(unlisted, candidate)
		}
	}
	for _, candidate := range unlisted {
		if err := c.place(ctx, e, candidate, listed, paths); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(listed)) {
		l := listed[name]
		if _, judged := paths[l.path]; !l.kept && (full || judged) {
			e.drop, e.droppedPaths = append(e.drop, e.wanted.NewPartition(l.values, "")), append(e.droppedPaths, l.path)
			e.differs(ExtraPartition, name, "")
		}
	}
	return nil
}

// keep finds a candidate's listing. Of two it keeps Hudi's, which Hudi's sync would add again.
func (e *entry) keep(c candidate, listed map[string]*listing) bool {
	for _, name := range slices.Backward(c.names) {
		if l := listed[name]; l != nil && l.path == c.path {
			if l.kept = true; l.stale != nil {
				e.change = append(e.change, e.corrected(l.stale, c.path))
				e.differs(ChangedPartition, name, "its columns are not the table's")
			}
			return true
		}
	}
	return false
}

// corrected keeps a partition's parameters, such as statistics.
func (e *entry) corrected(old *catalog.Partition, path string) *catalog.Partition {
	p := *old
	p.Storage = e.wanted.NewPartition(p.Values, catalog.JoinLocation(e.wanted.Location(), path)).Storage
	return &p
}

// place plans a partition that the catalog does not have at its path.
func (c *comparison) place(ctx context.Context, e *entry, candidate candidate, listed map[string]*listing, paths verdicts) error {
	name := candidate.names[0]
	partition := e.wanted.NewPartition(candidate.values, catalog.JoinLocation(e.wanted.Location(), candidate.path))
	l := listed[name]
	if l == nil {
		e.add = append(e.add, partition)
		e.differs(MissingPartition, name, "")
		listed[name] = &listing{path: candidate.path, kept: true}
		return nil
	}
	// Two directories can spell the same values, and moving the partition would hide the other's rows.
	taken := l.kept
	if _, judged := paths[l.path]; !judged && e.since.commit != "" {
		if spellings, err := e.values.spellings(l.path); err == nil && slices.Equal(spellings[0], candidate.values) {
			other, err := c.table.ListPartition(ctx, l.path)
			if err != nil {
				return err
			}
			taken = len(other.Files) > 0
		}
	}
	if taken {
		e.differs(BadPartition, fmt.Sprintf("%q", candidate.path), fmt.Sprintf("it has the same values as %q", l.path))
		return nil
	}
	e.change = append(e.change, partition)
	e.differs(ChangedPartition, name, "it is at "+catalog.MaskedLocation(l.path))
	l.path, l.kept = candidate.path, true
	return nil
}
