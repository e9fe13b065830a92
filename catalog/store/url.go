package store

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

var urlScheme = regexp.MustCompile(`^\s*([\w+:.-]+)://`)

// parseURL never repeats the URL in an error, nor lets a part of its password pass for a name that a later one would.
func parseURL(url string) (*pgxpool.Config, error) {
	scheme := urlScheme.FindStringSubmatch(url)
	// pgx would take this for one unknown setting, and connect to the default server.
	if scheme != nil && scheme[0] != "postgres://" && scheme[0] != "postgresql://" {
		return nil, errors.New("the database URL must begin with postgres://")
	}
	config, err := pgxpool.ParseConfig(url)
	if malformed, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		malformed.ConnString = "…"
	}
	if err != nil {
		return nil, fmt.Errorf("database URL: %w", err)
	}
	// A host that begins with @ is an abstract socket.
	strayAt := strings.LastIndex(config.ConnConfig.Host, "@") > 0 || strings.Contains(config.ConnConfig.Database, "@") && !strings.Contains(url, "%40")
	if scheme != nil && strayAt {
		return nil, errors.New("the database URL has an @ after its host begins: in a name or password, write @ as %40 and / as %2F")
	}
	return config, nil
}
