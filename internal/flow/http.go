package flow

import (
	"io"
	"net/http"
)

// Exchange returns an HTTP request and its response as a link.
func Exchange(w http.ResponseWriter, r *http.Request) Link {
	return struct {
		io.Reader
		io.Writer
		*http.ResponseController
	}{r.Body, w, http.NewResponseController(w)}
}

// Responses holds to the budget a handler that writes each body at once.
func (b *Budget) Responses(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		stream := b.Open(Exchange(w, r), 0)
		defer stream.Close()
		next.ServeHTTP(response{w, stream}, r)
	})
}

type response struct {
	http.ResponseWriter
	stream *Stream
}

func (r response) Write(p []byte) (int, error) {
	r.stream.Hold(len(p))
	defer r.stream.Idle(0)
	return r.stream.Write(p)
}

func (r response) Unwrap() http.ResponseWriter { return r.ResponseWriter }
