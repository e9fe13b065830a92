package service

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"time"

	"github.com/skep-lake/skep/catalog/store"
)

const (
	keptInterval = time.Hour
	keptSample   = 1000
)

var errStillThere = errors.New("the directory may be there")

// ForgetVanishedDirectories stops sparing the directories of dropped external tables once their owners
// have deleted them. It checks samples for as long as they yield much.
func (s *Service) ForgetVanishedDirectories(ctx context.Context) error {
	for {
		locations, err := s.store.SampleKeptDirectories(ctx, keptSample)
		if err != nil {
			return err
		}
		forgotten, sc, populated := 0, s.newScope(nil), map[string]bool{}
		for _, location := range locations {
			p, err := sc.find(location)
			if err != nil || p.root == nil || !vanished(ctx, p, populated) {
				continue
			}
			err = s.store.Update(ctx, func(tx *store.Tx) error {
				// A table may have been made and dropped there since the first look.
				if err := tx.ForgetDirectory(location); err != nil || missing(ctx, p.root, p.name) {
					return err
				}
				return errStillThere
			})
			if err == nil {
				forgotten++
			} else if !errors.Is(err, errStillThere) {
				return err
			}
		}
		if forgotten < keptSample/4 {
			return nil
		}
	}
}

func missing(ctx context.Context, r *root, name string) bool {
	_, err := r.tree.Stat(ctx, name)
	return errors.Is(err, fs.ErrNotExist)
}

// vanished reports whether a directory is missing from one that holds something else. An empty one may
// be where a file system is not mounted just now. populated remembers the listings.
func vanished(ctx context.Context, p place, populated map[string]bool) bool {
	name := p.name
	for name != "" && missing(ctx, p.root, name) {
		name = path.Join("/", name, "..")[1:]
	}
	if name == p.name {
		return false
	}
	holder := p.root.resolved.Join(name).String()
	if _, known := populated[holder]; !known {
		entries, _ := p.root.tree.List(ctx, name) // what cannot be listed proves nothing
		populated[holder] = len(entries) > 0
	}
	return populated[holder]
}
