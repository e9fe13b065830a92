package hudi

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/skep-lake/skep/internal/storage"
)

// maxFindDepth bounds the search of a folder that holds something else than tables.
const maxFindDepth = 8

// Find returns, in order, the folders at or below the root of files that hold Hudi tables. It looks
// neither inside a table nor into hidden and key=value folders. A folder that cannot be listed is an
// error beside the tables found elsewhere.
func Find(ctx context.Context, files storage.FS) ([]storage.Location, error) {
	type listed struct {
		entries []storage.Entry
		err     error
	}
	var tables []storage.Location
	var errs []error
	for dirs, depth := []string{""}, 0; len(dirs) > 0 && depth <= maxFindDepth; depth++ {
		listings, err := Each(ctx, dirs, func(ctx context.Context, dir string) (listed, error) {
			entries, err := files.List(ctx, dir)
			return listed{entries, err}, ctx.Err()
		})
		if err != nil {
			return nil, err
		}
		var below []string
		for i, listing := range listings {
			errs = append(errs, listing.err)
			if slices.ContainsFunc(listing.entries, func(e storage.Entry) bool { return e.IsDir && e.Name == MetaDir }) {
				tables = append(tables, files.Root().Join(dirs[i]))
				continue
			}
			for _, e := range listing.entries {
				if e.IsDir && !strings.HasPrefix(e.Name, ".") && !strings.HasPrefix(e.Name, "_") && !strings.Contains(e.Name, "=") {
					below = append(below, path.Join(dirs[i], e.Name))
				}
			}
		}
		dirs = below
	}
	slices.SortFunc(tables, func(a, b storage.Location) int { return strings.Compare(a.Path, b.Path) })
	return tables, errors.Join(errs...)
}
