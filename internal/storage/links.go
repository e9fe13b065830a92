package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// A server decides what it may delete or move by a path whose links it has resolved. Whoever can write to
// the tree could then put a link in the place of a directory, so the change itself follows none.

// pinned is an open directory that was reached without following a link below the tree's root.
type pinned struct {
	fd   int
	path string
}

func (l local) pin(dir string) (pinned, error) {
	const flags = searchOnly | unix.O_DIRECTORY | unix.O_CLOEXEC
	fd, err := unix.Open(l.root.Path, flags, 0)
	for name := range strings.SplitSeq(strings.TrimPrefix(dir, l.root.Path), "/") {
		if parent := fd; err == nil && name != "" {
			fd, err = unix.Openat(parent, name, flags|unix.O_NOFOLLOW, 0)
			_ = unix.Close(parent)
		}
	}
	if err != nil {
		return pinned{}, &fs.PathError{Op: "open, following no link,", Path: dir, Err: err}
	}
	return pinned{fd, dir}, nil
}

func (p pinned) close() { _ = unix.Close(p.fd) }

// inParent calls do with the parent of a directory below the root, and with its name there.
func (l local) inParent(ctx context.Context, dir string, do func(parent pinned, name string) error) error {
	path, err := l.path(ctx, dir)
	if err != nil {
		return err
	}
	if path == l.root.Path {
		return fmt.Errorf("%s is the root of its tree: %w", path, fs.ErrInvalid)
	}
	parent, err := l.pin(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer parent.close()
	return do(parent, filepath.Base(path))
}

func (p pinned) rmdir(name string) error { return unix.Unlinkat(p.fd, name, unix.AT_REMOVEDIR) }

func (p pinned) removeAll(name string) error {
	if p.rmdir(name) == nil {
		return nil
	}
	// A Root cannot be made of a descriptor, so it is opened by path and compared.
	root, err := os.OpenRoot(p.path)
	if err != nil {
		return err
	}
	defer root.Close()
	opened, err := root.Open(".")
	if err != nil {
		return err
	}
	defer opened.Close()
	var want, got unix.Stat_t
	if err := errors.Join(unix.Fstat(p.fd, &want), unix.Fstat(int(opened.Fd()), &got)); err != nil {
		return err
	}
	if want.Dev != got.Dev || want.Ino != got.Ino {
		return fmt.Errorf("%s has just been replaced", p.path)
	}
	return root.RemoveAll(name)
}

// Move is Rename that, on local disk, follows no link below the root of the tree.
func Move(ctx context.Context, tree FS, from, to string) error {
	l, isLocal := tree.(local)
	if !isLocal {
		return tree.Rename(ctx, from, to)
	}
	return l.rename(ctx, from, to, func(string, string) error {
		return l.inParent(ctx, from, func(source pinned, oldName string) error {
			return l.inParent(ctx, to, func(target pinned, newName string) error {
				return os.NewSyscallError("rename", unix.Renameat(source.fd, oldName, target.fd, newName))
			})
		})
	})
}
