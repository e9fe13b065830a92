package writer

import (
	"slices"
	"strings"
	"testing"

	"github.com/skep-lake/skep/internal/hudi"
)

// contents returns the data files that the table has gained since it had those in before.
func (f *fixture) contents(before []string) map[string][]byte {
	files := map[string][]byte{}
	for _, name := range f.stored("") {
		if !slices.Contains(before, name) {
			files[name] = must(f.files.ReadFile(f.t.Context(), name))(f.t)
		}
	}
	return files
}

func (f *fixture) putBack(files map[string][]byte) {
	for name, data := range files {
		check(f.t, f.files.WriteFile(f.t.Context(), name, data))
	}
}

// archiveAsJava takes all before the last commit off the timeline, and looks at no data file.
func (f *fixture) archiveAsJava() {
	last, _ := f.table().Timeline.LastCommit()
	for _, entry := range must(f.files.List(f.t.Context(), hudi.MetaDir))(f.t) {
		if i, ok := hudi.ParseInstant(entry.Name); ok && i.Time < last.Time {
			check(f.t, f.files.Remove(f.t.Context(), hudi.MetaDir+"/"+entry.Name))
		}
	}
}

func TestLateFilesDoNotCountOnceJavaHasArchivedTheirRollback(t *testing.T) {
	forShapes(t, []string{"cow", "mor"}, func(_ *testing.T, f *fixture) {
		f.put([]row{{1, "a", 1, "old"}})
		before := f.stored("")
		f.die([]row{{1, "a", 2, "lost"}, {2, "b", 2, "lost"}})
		late := f.contents(before)
		f.put([]row{{3, "c", 1, "next"}})
		f.putBack(late)
		f.archiveAsJava()
		f.has("1|a|1|old", "3|c|1|next")
		f.put([]row{{2, "b", 1, "older than the lost one"}})
		f.has("1|a|1|old", "2|b|1|older than the lost one", "3|c|1|next")
	})
}

func TestLateFilesOfATablesFirstWriteDoNotCount(t *testing.T) {
	t.Parallel()
	for _, operation := range []Operation{Upsert, InsertOverwrite} {
		f := newFixture(t, Options{Operation: operation})
		f.die([]row{{1, "a", 1, "lost"}})
		late := f.contents(nil)
		f.put([]row{{2, "b", 1, "first"}})
		f.putBack(late)
		f.has("2|b|1|first")
		if operation == Upsert { // Java's rollback leaves only its instant
			f.setProperties(map[string]string{hudi.PropUndone: ""})
			f.has("2|b|1|first")
		}
		f.put([]row{{3, "c", 1, "next"}})
		f.archiveAsJava()
		f.has("2|b|1|first", "3|c|1|next")
	}
}

func TestLateFilesOfAClusteringThatAnotherCompletedDoNotCount(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, Options{Operation: Insert}), t.Context()
	f.put([]row{{1, "a", 1, "x"}})
	f.put([]row{{2, "a", 1, "y"}})
	before := f.stored("")
	must(f.open().Cluster(ctx))(t)
	plan, _ := f.table().Timeline.LastCommit()
	late := f.contents(before)
	// The first run is made to have died just before its end.
	check(t, f.files.Remove(ctx, f.table().InstantPath(plan)))
	var markers strings.Builder
	for name := range late {
		markers.WriteString(name + ".marker.CREATE\n")
	}
	f.putBack(map[string][]byte{".hoodie/.temp/" + plan.Time + "/MARKERS0": []byte(markers.String()), ".hoodie/.aux/skep/owners/" + plan.Time: nil})
	must(f.open().Cluster(ctx))(t)
	f.putBack(late)
	f.has("1|a|1|x", "2|a|1|y")

	for _, name := range before {
		check(t, f.files.Remove(ctx, name))
	}
	f.put([]row{{3, "b", 1, "z"}})
	f.archiveAsJava()
	f.has("1|a|1|x", "2|a|1|y", "3|b|1|z")
}

func TestAWriteDoesNotBuildOnTheFileBeforeAMissingOne(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, Options{}), t.Context()
	f.put([]row{{1, "a", 1, "old"}, {2, "b", 1, "other"}})
	before := f.stored("")
	f.put([]row{{1, "a", 2, "new"}})
	for name := range f.contents(before) {
		check(t, f.files.Remove(ctx, name))
		w := f.open()
		check(t, Write(ctx, w, []row{{3, "a", 1, "added"}}))
		_, err := w.Commit(ctx)
		wantError(t, err, name)
	}
	must(f.open().DropPartitions(ctx, "part=a"))(t)
	f.has("2|b|1|other")
}
