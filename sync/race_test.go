package hivesync_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/storage"
	hivesync "github.com/skep-lake/skep/sync"
)

// hooked calls before ahead of each change, and notes what is read of the partitions.
type hooked struct {
	hivesync.Catalog
	before func(call string) error
	reads  []string
	// afterRead, if set, is called once a look-up has its answer.
	afterRead func()
}

func (h *hooked) read() {
	if h.afterRead != nil {
		h.afterRead()
	}
}

func (h *hooked) Table(ctx context.Context, name catalog.TableName) (*catalog.Table, error) {
	defer h.read()
	return h.Catalog.Table(ctx, name)
}

func (h *hooked) CreateTable(ctx context.Context, t *catalog.Table) error {
	if err := h.before("create"); err != nil {
		return err
	}
	return h.Catalog.CreateTable(ctx, t)
}

func (h *hooked) AlterTable(ctx context.Context, name catalog.TableName, t *catalog.Table, opts catalog.AlterOptions) error {
	if err := h.before("alter"); err != nil {
		return err
	}
	return h.Catalog.AlterTable(ctx, name, t, opts)
}

func (h *hooked) AddPartitions(ctx context.Context, name catalog.TableName, partitions []*catalog.Partition, ifNotExists bool) error {
	if err := h.before("add"); err != nil {
		return err
	}
	return h.Catalog.AddPartitions(ctx, name, partitions, ifNotExists)
}

func (h *hooked) DropPartitions(ctx context.Context, name catalog.TableName, names []string, opts catalog.DropOptions) error {
	if err := h.before("drop"); err != nil {
		return err
	}
	return h.Catalog.DropPartitions(ctx, name, names, opts)
}

func (h *hooked) PartitionNames(ctx context.Context, name catalog.TableName) ([]string, error) {
	h.reads = append(h.reads, "all")
	return h.Catalog.PartitionNames(ctx, name)
}

func (h *hooked) PartitionsByNames(ctx context.Context, name catalog.TableName, names []string) ([]*catalog.Partition, error) {
	h.reads = append(h.reads, names...)
	defer h.read()
	return h.Catalog.PartitionsByNames(ctx, name, names)
}

// fallBehind leaves a sync the column x and the partition c to add, and the partition a to drop.
func (f *fixture) fallBehind() {
	f.create("id INT, p STRING", "p")
	f.Commit("a", "b")
	f.sync()
	f.SetColumns("id INT, p STRING, x INT")
	f.Commit("c")
	f.DropPartitions("a")
}

// atEachChange runs the sync of fallBehind once for each change that it makes, and calls interfere ahead
// of that change.
func atEachChange(f *fixture, interfere func(f *fixture) error, then func(f *fixture, err error)) {
	for n, reached := 1, true; reached; n++ {
		reached = false
		f.sub(fmt.Sprint(n), func(f *fixture) {
			f.fallBehind()
			calls := 0
			_, err := f.through(f.base, &hooked{Catalog: f.m.Client, before: func(string) error {
				if calls++; calls != n {
					return nil
				}
				reached = true
				return interfere(f)
			}}).Sync(f.Context(), f.Open())
			if reached {
				then(f, err)
			} else if n < 5 {
				f.Errorf("the sync made only %d changes", calls)
			}
		})
	}
}

func TestASyncThatFailsAtAnyStepIsCaughtUp(t *testing.T) {
	atEachChange(start(t), func(*fixture) error { return errors.New("broken") }, func(f *fixture, err error) {
		f.mentions(err, "broken")
		f.sync()
		f.wantPartitions("t", "b", "c")
	})
}

func TestASyncOvertakenAtAnyStepUndoesNothing(t *testing.T) {
	var last string
	atEachChange(start(t), func(f *fixture) error {
		f.SetColumns("id INT, p STRING, x INT, y INT")
		f.Commit("a")
		last = f.DropPartitions("c")
		f.sync()
		return nil
	}, func(f *fixture, err error) {
		f.must(err)
		f.wantDifferences()
		f.wantPartitions("t", "a", "b")
		f.equal(described(f.entry("t").Storage.Columns), "id int, x int, y int")
		f.equal(f.entry("t").Parameters["last_commit_time_sync"], last)
	})
}

func TestASyncKeepsAChangeMadeAtAnyStep(t *testing.T) {
	atEachChange(start(t), func(f *fixture) error {
		f.sql("ALTER TABLE t SET TBLPROPERTIES ('team'='maps')")
		return nil
	}, func(f *fixture, err error) {
		f.must(err)
		f.wantDifferences()
		f.equal(f.entry("t").Parameters["team"], "maps")
	})
}

func TestAnOldTimelineChangesNothing(t *testing.T) {
	f := start(t)
	f.create("id INT, p STRING", "p")
	f.Commit("a")
	old := f.Open()
	f.SetColumns("id INT, p STRING, x INT")
	f.Commit("b")
	f.sync()
	_, err := f.through(f.base, &hooked{Catalog: f.m.Client, before: errors.New}).Sync(f.Context(), old)
	f.must(err)
}

func TestRacingSyncsAgree(t *testing.T) {
	inBothModes(t, func(f *fixture) {
		f.create("id INT, p STRING", "p", mergeOnRead)
		var syncs sync.WaitGroup
		columns := []string{"id INT, p STRING"}
		for i := range 8 {
			columns = append(columns, fmt.Sprintf("c%d INT", i))
			f.SetColumns(strings.Join(columns, ", "))
			f.Commit(fmt.Sprint(i))
			syncer, table := f.with(), f.Open()
			syncs.Go(func() {
				if _, err := syncer.Sync(f.Context(), table); err != nil {
					f.Error(err)
				}
			})
		}
		syncs.Wait()
		f.wantDifferences()
	})
}

// unlisted is storage whose data directories cannot be listed.
type unlisted struct{ storage.FS }

func (u unlisted) List(ctx context.Context, dir string) ([]storage.Entry, error) {
	if !strings.HasPrefix(dir, ".hoodie") {
		return nil, fmt.Errorf("listed %q", dir)
	}
	return u.FS.List(ctx, dir)
}

func TestASyncReadsOnlyWhatItsCommitsTouch(t *testing.T) {
	f := start(t)
	f.create("id INT, p STRING", "p")
	f.Commit("a", "b", "c")
	f.sync()
	f.Commit("c", "d")
	table := f.Open()
	table.FS = unlisted{table.FS}
	var changes []string
	watched := &hooked{Catalog: f.m.Client, before: func(call string) error { changes = append(changes, call); return nil }}
	for range 2 {
		_, err := f.through(f.base, watched).Sync(f.Context(), table)
		f.must(err)
	}
	f.equal(fmt.Sprint(watched.reads, changes), "[p=c p=d] [add alter]")
}
