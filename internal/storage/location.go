package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
)

// LocalScheme is the scheme of locations on local disk.
const LocalScheme = "file"

// Location is a place in storage, read as Hadoop reads a path: unlike in a URL, "%", "?" and "#"
// are ordinary characters.
type Location struct {
	Scheme    string // in lower case
	Authority string // a bucket or a name node
	Path      string // absolute and clean
}

// schemeOf returns the scheme that text starts with, if a slash follows its colon, or else "".
func schemeOf(text string) string {
	for i, c := range []byte(text) {
		switch {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z':
		case i > 0 && ('0' <= c && c <= '9' || c == '+' || c == '.' || c == '-'):
		case strings.HasPrefix(text[i:], ":/"):
			return text[:i]
		default:
			return ""
		}
	}
	return ""
}

// ParseLocation reads a URI or a local path, which may be relative to the working directory.
func ParseLocation(text string) (Location, error) {
	if text == "" {
		return Location{}, errors.New("the location is empty")
	}
	scheme := schemeOf(text)
	if scheme == "" {
		abs, err := filepath.Abs(text)
		return Location{Scheme: LocalScheme, Path: abs}, err
	}
	l := Location{Scheme: strings.ToLower(scheme), Path: text[len(scheme)+1:]}
	if rest, found := strings.CutPrefix(l.Path, "//"); found {
		l.Authority, l.Path, _ = strings.Cut(rest, "/")
	}
	l.Path = path.Join("/", l.Path)
	if l.IsLocal() && l.Authority != "" {
		return Location{}, fmt.Errorf("location %q names a host; a local path is file:///path", text)
	}
	return l, nil
}

// String spells the location as Hadoop does: "file:/data/t" or "s3://bucket/t".
func (l Location) String() string {
	if l.Authority == "" {
		return l.Scheme + ":" + l.Path
	}
	return l.Scheme + "://" + l.Authority + l.Path
}

// IsLocal reports whether the location is on local disk.
func (l Location) IsLocal() bool { return l.Scheme == LocalScheme }

// Join returns the location of name under l.
func (l Location) Join(name string) Location {
	l.Path = path.Join(l.Path, name)
	return l
}

// Rel returns the name of other under l, if it is l or lies below it. It compares text only; call
// Resolve on both first where links matter.
func (l Location) Rel(other Location) (name string, ok bool) {
	if l.store() != other.store() || l.Authority != other.Authority {
		return "", false
	}
	if l.Path == other.Path {
		return "", true
	}
	if name, ok = strings.CutPrefix(other.Path, strings.TrimSuffix(l.Path, "/")+"/"); !ok {
		return "", false
	}
	return name, true
}

// store folds the schemes that name the same objects.
func (l Location) store() string {
	if l.Scheme == "s3a" || l.Scheme == "s3n" {
		return "s3"
	}
	return l.Scheme
}

// Resolve follows the symbolic links in the part of a local location that exists.
func (l Location) Resolve() (Location, error) {
	if !l.IsLocal() {
		return l, nil
	}
	resolved, err := filepath.EvalSymlinks(l.Path)
	if errors.Is(err, fs.ErrNotExist) {
		parent, err := l.Join("..").Resolve()
		return parent.Join(path.Base(l.Path)), err
	}
	l.Path = resolved
	return l, err
}

// PathOf returns the absolute path of name under l, and refuses a name that could leave it.
func (l Location) PathOf(name string) (string, error) {
	if name != "" && !filepath.IsLocal(name) {
		return "", fmt.Errorf("%q is not inside %s: %w", name, l, fs.ErrInvalid)
	}
	return path.Join(l.Path, name), nil
}
