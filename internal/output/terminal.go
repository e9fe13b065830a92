package output

import (
	"bytes"
	"io"
)

// ForTerminal returns a writer to w that escapes, as the table format does, all that could move the
// cursor or change colours but for line feeds. Each write must be of whole characters.
func ForTerminal(w io.Writer) io.Writer { return terminalWriter{w} }

type terminalWriter struct{ w io.Writer }

func (t terminalWriter) Write(text []byte) (int, error) {
	var visible []byte
	for line := range bytes.Lines(text) {
		line, isEnded := bytes.CutSuffix(line, []byte{'\n'})
		if visible, _ = appendVisible(visible, string(line)); isEnded {
			visible = append(visible, '\n')
		}
	}
	if _, err := t.w.Write(visible); err != nil {
		return 0, err
	}
	return len(text), nil
}
