package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sync/errgroup"

	"github.com/skep-lake/skep/internal/panics"
	"github.com/skep-lake/skep/internal/storage"
)

const (
	// tailSize is what Open fetches along with the size: a Parquet footer, or all of a small file.
	tailSize  = 1 << 20
	rangeSize = 8 << 20
)

var errReplaced = errors.New("the file was replaced while it was being read")

// get hands a reply to consume, and asks again if its body breaks off, which the SDK does not.
func (t *tree) get(ctx context.Context, input *s3.GetObjectInput, consume func(*s3.GetObjectOutput) error) error {
	input.Bucket = t.bucket
	for attempt := 0; ; attempt++ {
		reply, err := t.client.GetObject(ctx, input)
		if err != nil {
			return err
		}
		err = consume(reply)
		_ = reply.Body.Close() // all that matters has been read
		if err == nil || errors.Is(err, errReplaced) || attempt >= t.settings.retries {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(backoff(attempt)):
		}
	}
}

func readBody(reply *s3.GetObjectOutput) ([]byte, error) {
	if aws.ToInt64(reply.ContentLength) <= 0 {
		return io.ReadAll(reply.Body)
	}
	data := make([]byte, *reply.ContentLength)
	return data, fill(data, reply.Body)
}

// fill never gives io.EOF, which callers would take for the end of the file.
func fill(p []byte, body io.Reader) error {
	_, err := io.ReadFull(body, p)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (t *tree) ReadFile(ctx context.Context, name string) (data []byte, err error) {
	err = t.run("read", name, func(key string) error {
		return t.get(ctx, &s3.GetObjectInput{Key: &key}, func(reply *s3.GetObjectOutput) (err error) {
			data, err = readBody(reply)
			return err
		})
	})
	return data, err
}

// file is one version of an object.
type file struct {
	ctx       context.Context
	tree      *tree
	name, key string
	etag      string
	size      int64
	tail      []byte
}

func (t *tree) Open(ctx context.Context, name string) (storage.File, error) {
	f := &file{ctx: ctx, tree: t, name: name}
	err := t.run("open", name, func(key string) error {
		f.key = key
		err := t.get(ctx, &s3.GetObjectInput{Key: &key, Range: new(fmt.Sprint("bytes=-", tailSize))}, f.takeTail)
		if statusOf(err) == http.StatusRequestedRangeNotSatisfiable { // it is shorter than that, or empty
			return t.get(ctx, &s3.GetObjectInput{Key: &key}, f.takeTail)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (f *file) takeTail(reply *s3.GetObjectOutput) (err error) {
	f.tail, err = readBody(reply)
	f.etag, f.size = aws.ToString(reply.ETag), int64(len(f.tail))
	if _, total, isPart := strings.Cut(aws.ToString(reply.ContentRange), "/"); isPart && err == nil {
		f.size, err = strconv.ParseInt(total, 10, 64)
	}
	return err
}

func (f *file) Size() int64 { return f.size }

func (f *file) Close() error { return nil }

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, f.tree.explain("read", f.name, fs.ErrInvalid)
	}
	n := int(max(0, min(int64(len(p)), f.size-offset)))
	tailStart := f.size - int64(len(f.tail))
	remote := int(max(0, min(int64(n), tailStart-offset)))
	if remote < n {
		copy(p[remote:n], f.tail[offset+int64(remote)-tailStart:])
	}
	reads, ctx := errgroup.WithContext(f.ctx)
	reads.SetLimit(parallelism)
	for at := 0; at < remote; at += rangeSize {
		reads.Go(panics.Caught(func() error { return f.readRange(ctx, p[at:min(at+rangeSize, remote)], offset+int64(at)) }))
	}
	if err := reads.Wait(); err != nil {
		return 0, f.tree.explain("read", f.name, err)
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (f *file) readRange(ctx context.Context, p []byte, offset int64) error {
	wanted := fmt.Sprintf("%d-%d", offset, offset+int64(len(p))-1)
	return f.tree.get(ctx, &s3.GetObjectInput{Key: &f.key, Range: new("bytes=" + wanted)}, func(reply *s3.GetObjectOutput) error {
		// OSS answers a range that is out of bounds with the whole object.
		if aws.ToString(reply.ETag) != f.etag || !strings.HasPrefix(aws.ToString(reply.ContentRange), "bytes "+wanted+"/") {
			return errReplaced
		}
		return fill(p, reply.Body)
	})
}
