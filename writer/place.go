package writer

import (
	"cmp"
	"hash/maphash"
	"maps"
	"slices"

	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/commit"
)

const (
	// compressionRatio is about how much larger rows are in memory than in a base file.
	compressionRatio = 3
	// minSplit is the least bytes of rows that are worth a file of their own just to keep a core busy.
	minSplit = 64 * mebibyte
	// cheapRewrite is the size up to which a merge-on-read slice takes new rows even if it has updates.
	// Otherwise a stream that both updates and inserts would start a file group with every commit.
	cheapRewrite = 4 * mebibyte
)

// place finds file groups for the rows whose keys are in none: small ones first, then new ones.
func (a *attempt) place() {
	a.placeDrafts()
	var total int64
	for _, rows := range a.homeless {
		total += rows.size()
	}
	share := min(compressionRatio*a.opts.MaxFileSize, max(minSplit, total/int64(a.opts.workers())+1))
	for _, partition := range slices.Sorted(maps.Keys(a.homeless)) {
		rows := a.homeless[partition]
		if a.layout.changelog && len(rows) > 0 {
			a.placeInLogs(partition, rows)
			continue
		}
		for _, slice := range a.smallSlices(partition) {
			if room := (a.opts.MaxFileSize - slice.Size()) / a.recordSize; room > 0 && len(rows) > 0 {
				var fill selection
				fill, rows = rows.cut(int(room))
				t := a.taskOf(slice)
				t.inserts, t.rewrite = append(t.inserts, fill...), true
			}
		}
		for files := (rows.size() + share - 1) / share; len(rows) > 0; files-- {
			t := a.taskOf(hudi.FileSlice{GroupID: commit.NewGroup(partition)})
			t.inserts, rows = rows.cut(max(1, rows.len()/int(max(1, files))))
			t.rewrite = true
		}
	}
}

// smallSlices returns the slices that may take new rows, the cheapest first. New rows go to base files
// even in a merge-on-read table, since neither read-optimized queries nor Hudi's bloom index look in logs.
func (a *attempt) smallSlices(partition string) []hudi.FileSlice {
	copies := a.layout.config.Type == CopyOnWrite
	if op := a.opts.Operation; op != Upsert && (op != Insert || copies && !a.opts.InsertCluster) {
		return nil
	}
	cost := func(s hudi.FileSlice) int64 {
		if t := a.byGroup[s.GroupID]; t != nil && t.rewrite {
			return 0
		}
		return s.Size()
	}
	small := slices.DeleteFunc(slices.Clone(a.files.slices[partition]), func(s hudi.FileSlice) bool {
		if s.Size() >= a.opts.SmallFileLimit || a.clusterings[s.GroupID] != "" {
			return true
		}
		logged := !copies && (len(s.Logs) > 0 || a.byGroup[s.GroupID] != nil)
		return !a.layout.changelog && (a.compactions[s.GroupID] != "" || logged && cost(s) > cheapRewrite)
	})
	slices.SortStableFunc(small, func(x, y hudi.FileSlice) int { return cmp.Compare(cost(x), cost(y)) })
	return small
}

// placeInLogs spreads a changelog's rows so that all those of one key stay together and in order.
func (a *attempt) placeInLogs(partition string, rows selection) {
	tasks := make([]*task, rows.size()/a.opts.MaxFileSize+1)
	for i := range tasks {
		slice := hudi.FileSlice{GroupID: commit.NewGroup(partition)}
		if small := a.smallSlices(partition); len(tasks) == 1 && len(small) > 0 {
			slice = small[0]
		}
		tasks[i] = a.taskOf(slice)
	}
	seed := maphash.MakeSeed()
	for r := range rows.all() {
		tasks[maphash.Bytes(seed, r.keys().Bytes(r.row))%uint64(len(tasks))].upserts.add(r)
	}
}

// learnRecordSize goes by the base files of a commit, if it has any.
func learnRecordSize(body *hudi.CommitMetadata, size int64) int64 {
	var bytes, rows int64
	for _, stats := range body.WriteStats {
		for _, stat := range stats {
			if stat.LogVersion == 0 {
				bytes, rows = bytes+stat.FileSize, rows+stat.NumWrites
			}
		}
	}
	if rows == 0 {
		return size
	}
	return bytes/rows + 1
}
