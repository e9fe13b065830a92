package hudi

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
)

// ErrMissing says that a file which a commit wrote, and which still holds rows, is not in storage.
var ErrMissing = errors.New("a committed file is missing")

// PartitionDir returns the directory of a partition path. The two differ where an unencoded value has
// a leading, trailing or doubled slash.
func PartitionDir(partition string) string { return strings.TrimPrefix(path.Clean("/"+partition), "/") }

// listed is what some commits say that they wrote.
type listed struct {
	// groups has, by commit, the ids of the file groups that it wrote to.
	groups map[string]map[string]bool
	// files are, by directory, those that hold rows.
	files map[string][]File
}

// listedBy takes the latest commit first.
func listedBy(instants []Instant, commits []*CommitMetadata) listed {
	l := listed{map[string]map[string]bool{}, map[string][]File{}}
	// A drop or an overwrite names only the groups that it could find, and does away with the others too.
	cleared, allCleared := map[string]bool{}, false
	for i, commit := range commits {
		groups := map[string]bool{}
		for partition, stats := range commit.WriteStats {
			for _, stat := range stats {
				if groups[stat.FileID] = true; allCleared || cleared[partition] {
					continue
				}
				if stat.NumWrites+stat.NumDeletes > 0 {
					l.add(partition, stat.Path, stat.FileSize)
				}
				if stat.BaseFile != nil {
					l.add(partition, *stat.BaseFile, 0)
				}
			}
		}
		for partition := range commit.Replaced {
			cleared[partition] = cleared[partition] || commit.Operation == OpDeletePartition || commit.Operation == OpInsertOverwrite
		}
		if allCleared = allCleared || commit.Operation == OpInsertOverwriteTable; len(groups) > 0 {
			l.groups[instants[i].Time] = groups
		}
	}
	return l
}

func (l listed) add(partition, name string, size int64) {
	if f, ok := ParseFileName(path.Base(name)); ok {
		f.Size, partition = size, PartitionDir(partition)
		l.files[partition] = append(l.files[partition], f)
	}
}

// WrittenPartitions returns, in order, the partitions in which the commits that the view has read put rows.
func (v *View) WrittenPartitions() []string { return slices.Sorted(maps.Keys(v.listed().files)) }

// WithVanished adds to the result of a Walk the wanted partitions in which commits have left rows, and
// that it did not come upon.
func (v *View) WithVanished(ctx context.Context, walked []Partition, wanted func(dir string) bool) ([]Partition, error) {
	var vanished []string
	for _, dir := range v.WrittenPartitions() {
		_, found := slices.BinarySearchFunc(walked, dir, func(p Partition, dir string) int { return strings.Compare(p.Path, dir) })
		if found || !wanted(dir) {
			continue
		}
		if live, err := v.SlicesIn(ctx, Partition{Path: dir}); err != nil {
			return nil, err
		} else if len(live) > 0 {
			vanished = append(vanished, dir)
		}
	}
	listed, err := Each(ctx, vanished, v.Table.ListPartition)
	if err != nil {
		return nil, err
	}
	return append(walked, listed...), nil
}

// withMissing adds the files that commits list and a listing lacks. Write tokens are not compared, as
// Flink renames files within a commit.
func (v *View) withMissing(p Partition) Partition {
	version := func(f File) File { return File{FileID: f.FileID, Instant: f.Instant, LogVersion: f.LogVersion} }
	wanted := v.listed().files[p.Path]
	if len(wanted) == 0 {
		return p
	}
	has := make(map[File]bool, len(p.Files))
	for _, f := range p.Files {
		has[version(f)] = true
	}
	p.Files = slices.Clone(p.Files)
	for _, f := range wanted {
		if !has[version(f)] {
			has[version(f)], f.Missing = true, true
			p.Files = append(p.Files, f)
		}
	}
	slices.SortFunc(p.Files, compareFiles)
	return p
}

// withoutStrays drops, from the files of a group, the base files that bear a commit's time and are no
// part of it: those of a failed run of its plan, or of a task that was tried twice.
func (v *View) withoutStrays(ctx context.Context, files []File) ([]File, error) {
	kept := make([]File, 0, len(files))
	for _, f := range files {
		if groups := v.listed().groups[f.Instant]; !f.IsLog() && (groups != nil && !groups[f.FileID] || v.isUndone(f.run())) {
			continue
		}
		last := len(kept) - 1
		if f.IsLog() || last < 0 || kept[last].Instant != f.Instant || !v.Sees(f.Instant) {
			kept = append(kept, f)
		} else if isListed, err := v.Table.lists(ctx, kept[last]); err != nil {
			return nil, err
		} else if !isListed {
			kept[last] = f
		}
	}
	return kept, nil
}

// lists reports whether a base file is named by its commit, for which it may read the archive.
func (t *Table) lists(ctx context.Context, f File) (bool, error) {
	instant, found, err := t.findAnywhere(ctx, f.Instant)
	if !found {
		return false, err
	}
	commit, err := t.Commit(ctx, instant)
	if err != nil {
		return false, err
	}
	for _, stats := range commit.WriteStats {
		if slices.ContainsFunc(stats, func(stat WriteStat) bool { return path.Base(stat.Path) == f.Name }) {
			return true, nil
		}
	}
	return false, nil
}
