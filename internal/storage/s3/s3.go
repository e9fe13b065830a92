// Package s3 is storage on Amazon S3, on stores that speak its protocol, and on Alibaba's OSS.
//
// A directory is a key prefix. An empty one is an object whose key ends in a slash, as in Hadoop.
package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"golang.org/x/sync/errgroup"

	"github.com/skep-lake/skep/internal/panics"
	"github.com/skep-lake/skep/internal/storage"
)

// parallelism bounds the requests that one call has in flight.
const parallelism = 8

// tree is a storage.FS in a bucket.
type tree struct {
	root     storage.Location
	bucket   *string
	client   *s3.Client
	settings settings
	isOSS    bool
}

// Open returns the tree under an s3 or s3a location. Both site and given hold Hadoop's fs.s3a
// settings; given wins, and may hold no unknown ones.
func Open(ctx context.Context, root storage.Location, site, given map[string]string) (storage.FS, error) {
	s, err := s3aSettings(root.Authority, site, given)
	if err != nil {
		return nil, err
	}
	return newTree(root, root.Authority, s, func() (aws.Config, error) { return s.loadAWS(ctx) })
}

// OpenOSS is Open for an oss location and the fs.oss settings. It never uses AWS's credentials.
func OpenOSS(root storage.Location, site, given map[string]string) (storage.FS, error) {
	s, bucket, err := ossSettings(root.Authority, site, given)
	if err != nil {
		return nil, err
	}
	return newTree(root, bucket, s, func() (aws.Config, error) {
		return aws.Config{Region: s.region, Credentials: s.credentials(), HTTPClient: s.httpClient()}, nil
	})
}

func newTree(root storage.Location, bucket string, s settings, load func() (aws.Config, error)) (storage.FS, error) {
	if bucket == "" {
		return nil, errors.New("the location names no bucket")
	}
	client, err := sharedClient(s, load)
	if err != nil {
		return nil, err
	}
	return &tree{root: root, bucket: &bucket, client: client, settings: s, isOSS: root.Scheme == "oss"}, nil
}

func (t *tree) Root() storage.Location { return t.root }

// String keeps the settings out of whatever prints the tree.
func (t *tree) String() string { return t.root.String() }

func (t *tree) key(name string) (string, error) {
	full, err := t.root.PathOf(name)
	return strings.TrimPrefix(full, "/"), err
}

func asPrefix(key string) string {
	if key == "" {
		return ""
	}
	return key + "/"
}

// run calls do with the key of a name, and translates its error.
func (t *tree) run(op, name string, do func(key string) error) error {
	key, err := t.key(name)
	if err != nil {
		return err
	}
	return t.explain(op, name, do(key))
}

func (t *tree) explain(op, name string, err error) error {
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		err = translate(refusal, err)
	} else if unsent, ok := errors.AsType[*smithyhttp.RequestSendError](err); ok {
		err = unsent.Err
	}
	return &fs.PathError{Op: op, Path: t.root.Join(name).String(), Err: err}
}

func translate(refusal smithy.APIError, err error) error {
	said := strings.TrimSuffix(refusal.ErrorCode()+": "+refusal.ErrorMessage(), ": ")
	switch status := statusOf(err); {
	case refusal.ErrorCode() == "NoSuchBucket":
		return errors.New("there is no such bucket")
	case status == http.StatusNotFound && refusal.ErrorCode() != "NoSuchUpload":
		return fs.ErrNotExist
	case status == http.StatusForbidden:
		return fmt.Errorf("%w (%s)", fs.ErrPermission, said)
	case status == http.StatusNotImplemented:
		return fmt.Errorf("%w (%s)", errors.ErrUnsupported, said)
	case status == http.StatusMovedPermanently:
		return fmt.Errorf("the bucket is in another region; set AWS_REGION or hadoop.fs.s3a.endpoint.region (%s)", said)
	default:
		return errors.New(said)
	}
}

// statusOf returns the HTTP status that an error came with, or 0.
func statusOf(err error) int {
	if failure, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && failure.Response != nil && failure.Response.Response != nil {
		return failure.Response.StatusCode
	}
	return 0
}

// pages calls visit with each page of a listing.
func (t *tree) pages(ctx context.Context, prefix string, delimiter *string, visit func(*s3.ListObjectsV2Output)) error {
	pager := s3.NewListObjectsV2Paginator(t.client, &s3.ListObjectsV2Input{Bucket: t.bucket, Prefix: &prefix, Delimiter: delimiter, MaxKeys: new(int32(pageSize))})
	for pager.HasMorePages() {
		page, err := pager.NextPage(ctx)
		if err != nil {
			return err
		}
		visit(page)
	}
	return nil
}

// pageSize is the most keys that S3 lists or deletes at once. OSS lists fewer unless it is asked.
const pageSize = 1000

func fileEntry(o types.Object) storage.Entry {
	return storage.Entry{Name: path.Base(aws.ToString(o.Key)), Size: aws.ToInt64(o.Size), ModTime: aws.ToTime(o.LastModified)}
}

func (t *tree) List(ctx context.Context, dir string) (entries []storage.Entry, err error) {
	err = t.run("list", dir, func(key string) error {
		prefix := asPrefix(key)
		return t.pages(ctx, prefix, new("/"), func(page *s3.ListObjectsV2Output) {
			addDir := func(key string) {
				if name := strings.TrimSuffix(strings.TrimPrefix(key, prefix), "/"); name != "" && name != "." && name != ".." {
					entries = append(entries, storage.Entry{Name: name, IsDir: true})
				}
			}
			for _, p := range page.CommonPrefixes {
				addDir(aws.ToString(p.Prefix))
			}
			for _, o := range page.Contents {
				// EMR marks a directory with this suffix.
				if key, isMarker := strings.CutSuffix(aws.ToString(o.Key), "_$folder$"); isMarker || strings.HasSuffix(key, "/") {
					addDir(key)
				} else {
					entries = append(entries, fileEntry(o))
				}
			}
		})
	})
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(entries, func(a, b storage.Entry) int { return cmp.Compare(a.Name, b.Name) })
	return slices.Compact(entries), nil
}

// Stat lists, since one request then tells a file from a directory from nothing.
func (t *tree) Stat(ctx context.Context, name string) (entry storage.Entry, err error) {
	err = t.run("stat", name, func(key string) error {
		entry = storage.Entry{Name: path.Base(key), IsDir: true}
		for _, prefix := range []string{key, asPrefix(key)} {
			page, err := t.client.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: t.bucket, Prefix: &prefix, MaxKeys: new(int32(1))})
			switch {
			case err != nil || key == "":
				return err
			case len(page.Contents) == 0 && !aws.ToBool(page.IsTruncated):
				return fs.ErrNotExist
			case len(page.Contents) == 0: // it stopped among deleted versions
				return t.statSlowly(ctx, name, key, &entry)
			case aws.ToString(page.Contents[0].Key) == key:
				entry = fileEntry(page.Contents[0])
				return nil
			case strings.HasPrefix(aws.ToString(page.Contents[0].Key), key+"/"):
				return nil
			}
			// A neighbour such as KEY.old came first.
		}
		return fs.ErrNotExist
	})
	return entry, err
}

func (t *tree) statSlowly(ctx context.Context, name, key string, entry *storage.Entry) error {
	head, err := t.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: t.bucket, Key: &key})
	if err == nil {
		*entry = fileEntry(types.Object{Key: &key, Size: head.ContentLength, LastModified: head.LastModified})
	}
	if statusOf(err) != http.StatusNotFound {
		return err
	}
	if entries, listErr := t.List(ctx, name); listErr != nil || len(entries) > 0 {
		return listErr
	}
	return err
}

func (t *tree) MkdirAll(ctx context.Context, dir string) error {
	return t.run("mkdir", dir, func(key string) error {
		if key == "" {
			return nil
		}
		return t.put(ctx, t.putInput(key+"/", nil))
	})
}

func (t *tree) Remove(ctx context.Context, name string) error {
	return t.run("remove", name, func(key string) error {
		if key == "" {
			return nil
		}
		return t.delete(ctx, []types.ObjectIdentifier{{Key: &key}, {Key: new(key + "/")}})
	})
}

func (t *tree) RemoveAll(ctx context.Context, dir string) error {
	return t.run("remove", dir, func(key string) error {
		deletes, ctx := errgroup.WithContext(ctx)
		deletes.SetLimit(parallelism)
		var keys []types.ObjectIdentifier
		if key != "" {
			keys = append(keys, types.ObjectIdentifier{Key: &key}) // it may be a file
		}
		err := t.pages(ctx, asPrefix(key), nil, func(page *s3.ListObjectsV2Output) {
			for _, o := range page.Contents {
				keys = append(keys, types.ObjectIdentifier{Key: o.Key})
			}
			for chunk := range slices.Chunk(keys, pageSize) {
				deletes.Go(panics.Caught(func() error { return t.delete(ctx, chunk) }))
			}
			keys = nil
		})
		return cmp.Or(deletes.Wait(), err)
	})
}

func (t *tree) delete(ctx context.Context, keys []types.ObjectIdentifier) error {
	reply, err := t.client.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: t.bucket, Delete: &types.Delete{Objects: keys, Quiet: new(true)}}, withMD5)
	if err != nil {
		return err
	}
	for _, failure := range reply.Errors {
		if code := aws.ToString(failure.Code); code != "NoSuchKey" {
			return fmt.Errorf("%s: %s: %s", aws.ToString(failure.Key), code, aws.ToString(failure.Message))
		}
	}
	return nil
}

func (t *tree) Rename(_ context.Context, from, _ string) error {
	return t.explain("rename", from, fmt.Errorf("an object store cannot move files atomically: %w", errors.ErrUnsupported))
}

func (t *tree) TryLock(_ context.Context, name string) (io.Closer, error) {
	return nil, t.explain("lock", name, errors.ErrUnsupported)
}
