package hivesync_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/skep-lake/skep/catalog"
)

const dropping = "skep.sync.dropping"

var errKilled = errors.New("killed")

func (f *fixture) listsA() bool {
	return slices.ContainsFunc(f.partitions("t"), func(p *catalog.Partition) bool { return p.Values[0] == "a" })
}

// The catalog is looked at between any two calls of the slow sync, so this is also what a kill there leaves.
func TestAnOvertakenSyncNeverMovesTheCatalogBack(t *testing.T) {
	inBothModes(t, func(f *fixture) {
		for n, overtaken := 1, true; overtaken; n++ {
			overtaken = false
			f.sub(fmt.Sprint(n), func(f *fixture) {
				f.fallBehind()
				calls := 0
				between := func() {
					if calls++; calls == n {
						f.SetColumns("id INT, p STRING, x INT, y INT")
						f.Commit("a")
						_, err := f.syncer.Sync(f.Context(), f.Open())
						f.must(err)
						overtaken = true
					}
					if columns := described(f.entry("t").Storage.Columns); overtaken && (columns != "id int, x int, y int" || !f.listsA()) {
						f.Errorf("at call %d the columns are %q; a is listed: %t", calls, columns, f.listsA())
					}
				}
				slow := &hooked{Catalog: f.m.Client, afterRead: between, before: func(string) error { between(); return nil }}
				_, err := f.through(f.base, slow).Sync(f.Context(), f.Open())
				f.must(err)
				f.wantDifferences()
				f.equal(f.entry("t").Parameters[dropping], "")
			})
		}
	})
}

// unconditional is a metastore that ignores conditions, as Hive 2.3 does.
type unconditional struct{ *hooked }

func (u unconditional) AlterTable(ctx context.Context, name catalog.TableName, t *catalog.Table, opts catalog.AlterOptions) error {
	return u.hooked.AlterTable(ctx, name, t, catalog.AlterOptions{Cascade: opts.Cascade, KeepStats: opts.KeepStats})
}

func (u unconditional) DropPartitions(ctx context.Context, name catalog.TableName, names []string, _ catalog.DropOptions) error {
	return u.hooked.DropPartitions(ctx, name, names, catalog.DropOptions{IfExists: true})
}

// killedAfterDrop calls ahead before the drop, and makes no change after it.
func (f *fixture) killedAfterDrop(ahead func()) *hooked {
	dead := false
	return &hooked{Catalog: f.m.Client, before: func(call string) error {
		if dead {
			return errKilled
		}
		if dead = call == "drop"; dead {
			ahead()
		}
		return nil
	}}
}

func TestTheNextSyncRepairsALateDropOnHive(t *testing.T) {
	f := start(t)
	f.fallBehind()
	hive := unconditional{f.killedAfterDrop(func() { f.Commit("a"); f.sync() })}
	_, err := f.through(f.base, hive).Sync(f.Context(), f.Open())
	if !errors.Is(err, errKilled) || f.listsA() {
		t.Fatalf("the drop did not land late: %v", err)
	}
	f.sync()
	f.wantPartitions("t", "a", "b", "c")

	// The notice stays for as long as the drop might still land.
	notice := f.entry("t").Parameters[dropping]
	if notice == "" {
		t.Fatal("the notice is gone")
	}
	f.sql("ALTER TABLE t SET TBLPROPERTIES ('" + dropping + "'='" + regexp.MustCompile(`\d+$`).ReplaceAllString(notice, "1") + "')")
	f.sync()
	f.equal(f.entry("t").Parameters[dropping], "")
}

func TestADropBetweenALookAndARecordIsUndone(t *testing.T) {
	f := start(t)
	f.fallBehind()
	announced, proceed, ended := make(chan struct{}), make(chan struct{}), make(chan error)
	slow, old := f.through(f.base, f.killedAfterDrop(func() { close(announced); <-proceed })), f.Open()
	go func() {
		_, err := slow.Sync(f.Context(), old)
		ended <- err
	}()
	<-announced
	f.Commit("a")
	landed := false
	_, err := f.through(f.base, &hooked{Catalog: f.m.Client, before: func(call string) error {
		if call == "alter" && !landed {
			close(proceed)
			landed = errors.Is(<-ended, errKilled) && !f.listsA()
		}
		return nil
	}}).Sync(f.Context(), f.Open())
	if f.must(err); !landed {
		t.Error("the drop did not land")
	}
	f.wantPartitions("t", "a", "b", "c")
}

// On Hive, the sync of that commit could write the entry back without the notice.
func TestAPartitionWrittenBeforeTheNoticeIsNotDropped(t *testing.T) {
	f := start(t)
	f.fallBehind()
	old := f.Open()
	written := false
	_, err := f.through(f.base, &hooked{Catalog: f.m.Client, before: func(call string) error {
		if !written {
			written = f.Commit("a") != ""
		}
		if call == "drop" {
			return errors.New("a is dropped")
		}
		return nil
	}}).Sync(f.Context(), old)
	f.must(err)
	f.wantPartitions("t", "a", "b", "c")
}
