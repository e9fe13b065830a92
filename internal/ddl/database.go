package ddl

import (
	"context"

	"github.com/skep-lake/skep/catalog"
)

func (p *parser) createDatabase() Statement {
	ifNotExists := p.accept("IF NOT EXISTS")
	db := catalog.Database{Name: p.name(), Description: p.textAfter("COMMENT"), Location: p.optionalLocation()}
	if p.accept("WITH DBPROPERTIES") {
		db.Parameters = p.properties()
	}
	return change(func(ctx context.Context, s *Session) error {
		db.Owner, db.OwnerType = s.User, catalog.PrincipalUser
		return unless(ifNotExists, catalog.ErrAlreadyExists, s.Catalog.CreateDatabase(ctx, &db))
	})
}

func (p *parser) alterDatabase() Statement {
	name := p.name()
	var edit func(*catalog.Database)
	switch {
	case p.accept("SET DBPROPERTIES"):
		properties := p.properties()
		edit = func(db *catalog.Database) { db.Parameters = merged(db.Parameters, properties) }
	case p.accept("SET OWNER"):
		kind, owner := p.principal()
		edit = func(db *catalog.Database) { db.OwnerType, db.Owner = kind, owner }
	default:
		p.expected("SET DBPROPERTIES or SET OWNER")
	}
	return change(func(ctx context.Context, s *Session) error {
		db, err := s.Catalog.Database(ctx, name)
		if err != nil {
			return err
		}
		edit(db)
		return s.Catalog.AlterDatabase(ctx, db)
	})
}

var principalNames = map[catalog.PrincipalType]string{
	catalog.PrincipalUser: "USER", catalog.PrincipalRole: "ROLE", catalog.PrincipalGroup: "GROUP",
}

func (p *parser) principal() (catalog.PrincipalType, string) {
	for kind, keyword := range principalNames {
		if p.accept(keyword) {
			return kind, p.name()
		}
	}
	p.expected("USER, ROLE or GROUP")
	return 0, ""
}

func (p *parser) dropDatabase() Statement {
	opts := catalog.DropOptions{IfExists: p.accept("IF EXISTS"), DeleteData: true}
	name := p.name()
	opts.Cascade = p.cascade()
	return change(func(ctx context.Context, s *Session) error { return s.Catalog.DropDatabase(ctx, name, opts) })
}

func (p *parser) cascade() bool { return !p.accept("RESTRICT") && p.accept("CASCADE") }

func (p *parser) use() Statement {
	name := p.name()
	return change(func(ctx context.Context, s *Session) error { return s.Use(ctx, name) })
}

// Use makes a database the current one.
func (s *Session) Use(ctx context.Context, database string) error {
	db, err := s.Catalog.Database(ctx, database)
	if err == nil {
		s.Database = db.Name
	}
	return err
}
