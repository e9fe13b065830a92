package browse

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/lists"
)

// smallFileLimit is the default of hoodie.parquet.small.file.limit.
const smallFileLimit = 100 << 20

// sizeBounds are the upper ends of all but the last bucket of the histogram.
var sizeBounds = []int64{100 << 10, 1 << 20, 10 << 20, smallFileLimit, 256 << 20}

// Files describes the latest file slices of a Hudi table. The totals are of all pages.
type Files struct {
	Page[FileSlice]
	Partitions int          `json:"partitions"`
	Groups     int          `json:"fileGroups"`
	BaseBytes  int64        `json:"baseBytes"`
	SmallFiles int          `json:"smallFiles" jsonschema:"Base files under 100 MiB that share a partition with another such file."`
	LogFiles   int          `json:"logFiles"`
	LogBytes   int64        `json:"logBytes"`
	WithLogs   int          `json:"groupsWithLogs" jsonschema:"File groups whose read-optimized view is out of date."`
	Compacting int          `json:"groupsCompacting" jsonschema:"File groups in a compaction that is planned or running."`
	Sizes      []SizeBucket `json:"sizes" jsonschema:"A histogram of the base files."`
}

// SizeBucket counts the base files from one size up to the next bucket's.
type SizeBucket struct {
	From  int64 `json:"fromBytes"`
	Files int   `json:"files"`
	Small int   `json:"smallFiles"`
}

// FileSlice is the latest version of one file group.
type FileSlice struct {
	Partition  string `json:"partition"`
	FileID     string `json:"fileId"`
	Instant    string `json:"baseInstant"`
	BaseFile   string `json:"baseFile,omitzero"`
	BaseBytes  int64  `json:"baseBytes"`
	Small      bool   `json:"small"`
	LogFiles   int    `json:"logFiles"`
	LogBytes   int64  `json:"logBytes"`
	Compaction string `json:"pendingCompaction,omitzero" jsonschema:"The instant of the compaction that waits for it."`
}

func (s FileSlice) key() string { return s.Partition + "/" + s.FileID }

// Files lists a Hudi table's latest file slices, in order of partition and file id.
func (b *Browser) Files(ctx context.Context, r Request) (Files, error) {
	return inspect(ctx, b, r, func(_ *catalog.Table, t *hudi.Table) (Files, error) {
		files := Files{Sizes: lists.Map(append([]int64{0}, sizeBounds...), func(from int64) SizeBucket { return SizeBucket{From: from} })}
		view, viewErr := t.View(ctx, "")
		compactions, planErr := t.PendingCompactions(ctx)
		partitions, walkErr := t.Walk(ctx, []string{""}, nil)
		if err := errors.Join(viewErr, planErr, walkErr); err != nil {
			return files, err
		}
		var rest []FileSlice
		for _, p := range partitions {
			latest, err := view.SlicesIn(ctx, p)
			if err != nil {
				return files, err
			}
			for _, s := range files.addPartition(latest, compactions) {
				if s.key() > r.After {
					rest = append(rest, s)
				}
			}
		}
		slices.SortFunc(rest, func(a, b FileSlice) int { return strings.Compare(a.key(), b.key()) })
		files.Page = pageOf(rest, r.Limit, FileSlice.key, func(s FileSlice) FileSlice { return s })
		return files, nil
	})
}

func (f *Files) addPartition(latest []hudi.FileSlice, compactions map[hudi.GroupID]string) []FileSlice {
	small := 0
	shown := lists.Map(latest, func(s hudi.FileSlice) FileSlice {
		slice := FileSlice{Partition: s.Partition, FileID: s.FileID, Instant: s.BaseInstant, LogFiles: len(s.Logs), Compaction: compactions[s.GroupID]}
		if s.Base != nil {
			slice.BaseFile, slice.BaseBytes, slice.Small = s.Base.Name, s.Base.Size, s.Base.Size < smallFileLimit
		}
		slice.LogBytes = s.Size() - slice.BaseBytes
		small += count(slice.Small)
		return slice
	})
	f.Partitions += count(len(shown) > 0)
	for i := range shown {
		s := &shown[i]
		s.Small = s.Small && small > 1 // alone in its partition, there is nothing to merge it with
		f.Groups++
		f.BaseBytes += s.BaseBytes
		f.SmallFiles += count(s.Small)
		f.LogFiles += s.LogFiles
		f.LogBytes += s.LogBytes
		f.WithLogs += count(s.LogFiles > 0)
		f.Compacting += count(s.Compaction != "")
		bucket, _ := slices.BinarySearch(sizeBounds, s.BaseBytes+1)
		f.Sizes[bucket].Files += count(s.BaseFile != "")
		f.Sizes[bucket].Small += count(s.Small)
	}
	return shown
}

func count(holds bool) int {
	if holds {
		return 1
	}
	return 0
}
