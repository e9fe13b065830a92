package storage

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/skep-lake/skep/internal/panics"
)

// MkdirMany makes directories and reports which of them were there before. On local disk it syncs each
// parent once, where MkdirAll would for each directory.
func MkdirMany(ctx context.Context, tree FS, dirs []string) (existed []bool, err error) {
	existed = make([]bool, len(dirs))
	l, isLocal := tree.(local)
	if !isLocal {
		return existed, each(len(dirs), remoteWorkers, func(i int) error {
			entry, err := tree.Stat(ctx, dirs[i])
			if existed[i] = err == nil && entry.IsDir; existed[i] {
				return nil
			}
			return tree.MkdirAll(ctx, dirs[i])
		})
	}
	changed := make([][]string, len(dirs))
	err = each(len(dirs), localWorkers, func(i int) error {
		dir, err := l.path(ctx, dirs[i])
		if err == nil {
			changed[i], err = mkdirUnsynced(dir)
			existed[i] = changed[i] == nil
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return existed, syncParents(changed)
}

// mkdirUnsynced returns the directories that it made.
func mkdirUnsynced(dir string) (made []string, err error) {
	err = os.Mkdir(dir, 0o777)
	if errors.Is(err, fs.ErrNotExist) && dir != "/" {
		if made, err = mkdirUnsynced(filepath.Dir(dir)); err == nil {
			err = os.Mkdir(dir, 0o777)
		}
	}
	if err == nil {
		return append(made, dir), nil
	}
	if info, statErr := os.Stat(dir); statErr == nil && info.IsDir() {
		return made, nil
	}
	return made, err
}

// RemoveMany is RemoveAll for many directories, with MkdirMany's saving. It follows no link below the root.
func RemoveMany(ctx context.Context, tree FS, dirs []string) error {
	l, isLocal := tree.(local)
	if !isLocal {
		return each(len(dirs), remoteWorkers, func(i int) error { return tree.RemoveAll(ctx, dirs[i]) })
	}
	changed := make([][]string, len(dirs))
	err := each(len(dirs), remoteWorkers, func(i int) error {
		return unlessMissing(l.inParent(ctx, dirs[i], func(parent pinned, name string) error {
			changed[i] = []string{filepath.Join(parent.path, name)}
			return parent.removeAll(name)
		}))
	})
	return errors.Join(err, syncParents(changed))
}

// RemoveIfEmpty deletes an empty directory and reports whether it is gone. Unlike FS.Remove, it leaves
// a file or link of that name alone, and a crash may undo it.
func RemoveIfEmpty(ctx context.Context, tree FS, dir string) bool {
	if l, isLocal := tree.(local); isLocal {
		return unlessMissing(l.inParent(ctx, dir, pinned.rmdir)) == nil
	}
	entries, err := tree.List(ctx, dir)
	return err == nil && len(entries) == 0 && tree.Remove(ctx, dir) == nil
}

// CheckRemovable says why a directory cannot be deleted or moved, as far as that can be told without
// trying. A missing one gives fs.ErrNotExist.
func CheckRemovable(ctx context.Context, tree FS, dir string) error {
	l, isLocal := tree.(local)
	if !isLocal {
		_, err := tree.Stat(ctx, dir)
		return err
	}
	dir, err := l.path(ctx, dir)
	if err != nil {
		return err
	}
	if err := unix.Access(dir, unix.W_OK); err != nil {
		return &fs.PathError{Op: "change", Path: dir, Err: err}
	}
	return nil
}

// Walk visits the files under a directory, following no links. With dataOnly it passes over names that
// start with "." or "_", as Hive does.
func Walk(ctx context.Context, tree FS, dir string, dataOnly bool, visit func(Entry)) error {
	list := tree.List
	if l, isLocal := tree.(local); isLocal {
		list = l.listWithoutLinks
	}
	entries, err := list(ctx, dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		switch {
		case dataOnly && strings.ContainsAny(entry.Name[:1], "._"):
		case !entry.IsDir:
			visit(entry)
		default:
			if err := Walk(ctx, tree, path.Join(dir, entry.Name), dataOnly, visit); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l local) listWithoutLinks(ctx context.Context, dir string) ([]Entry, error) {
	dir, err := l.path(ctx, dir)
	if err != nil {
		return nil, err
	}
	found, err := os.ReadDir(dir)
	var entries []Entry
	for _, f := range found {
		// A file may go while we list.
		if info, err := f.Info(); err == nil && f.Type()&fs.ModeSymlink == 0 {
			entries = append(entries, Entry{Name: f.Name(), Size: info.Size(), ModTime: info.ModTime(), IsDir: f.IsDir()})
		}
	}
	return entries, unlessMissing(err)
}

func syncParents(paths [][]string) error {
	seen := map[string]bool{}
	var children []string
	for _, group := range paths {
		for _, child := range group {
			if parent := filepath.Dir(child); !seen[parent] {
				seen[parent], children = true, append(children, child)
			}
		}
	}
	return each(len(children), remoteWorkers, func(i int) error { return unlessMissing(syncParent(children[i])) })
}

// How many operations run at once: those that use the processor, and those that mostly wait.
const (
	localWorkers  = 4
	remoteWorkers = 16
)

// each gives each worker a run of neighbours, so that they seldom contend for one parent directory.
func each(n, workers int, do func(i int) error) error {
	if n == 1 {
		return do(0)
	}
	var group errgroup.Group
	run := (n + workers - 1) / workers
	for start := 0; start < n; start += run {
		group.Go(func() (err error) {
			defer panics.Catch(&err)
			for i := start; i < min(start+run, n); i++ {
				if err := do(i); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
