package pgserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Visit calls use with the URL of a database in an existing cluster. Unless another process is running
// the server, it runs it for that long.
func Visit(ctx context.Context, dir, database string, use func(url string) error) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(dir, "data", "PG_VERSION")); err != nil {
		return fmt.Errorf("no private PostgreSQL can be opened in %s: %w", dir, err)
	}
	server, err := Start(ctx, Config{Dir: dir})
	if errors.Is(err, ErrInUse) {
		url, err := runningURL(dir, database)
		if err != nil {
			return err
		}
		return use(url)
	} else if err != nil {
		return err
	}
	return errors.Join(use(server.URL(database)), server.Close())
}

// runningURL reads the socket's place from the file in which PostgreSQL describes itself.
func runningURL(dir, database string) (string, error) {
	const portLine, socketLine = 3, 4
	text, err := os.ReadFile(filepath.Join(dir, "data", "postmaster.pid"))
	lines := strings.Split(string(text), "\n")
	if len(lines) <= socketLine || lines[socketLine] == "" {
		return "", errors.Join(fmt.Errorf("the private PostgreSQL in %s is starting or stopping: try again", dir), err)
	}
	if lines[socketLine] != inheritedDir {
		dir = lines[socketLine]
	}
	return socketURL(dir, lines[portLine], database), nil
}
