//go:build linux

package peers

import (
	"testing"

	"github.com/skep-lake/skep/metastore"
)

// Client connects to a metastore until the test ends.
func Client(t testing.TB, uri string) *metastore.Client {
	t.Helper()
	client := must(metastore.Dial(t.Context(), uri))(t)
	t.Cleanup(func() { client.Close() })
	return client
}
