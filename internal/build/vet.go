package build

import (
	"cmp"
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/cuboid-db/cuboid/catalog"
	"github.com/cuboid-db/cuboid/rewrite"
)

// Vet checks a CREATE CUBE that no administrator wrote, and returns the cube that it would build. It changes
// nothing, and refuses a definition that could run a function of anyone but an administrator.
func Vet(ctx context.Context, admin *catalog.Admin, sql string, path []string) (*rewrite.Cube, error) {
	command, err := rewrite.ParseCommand(sql)
	if err != nil {
		return nil, Locate(sql, 0, err)
	}
	s := &study{stored: &catalog.Definition{SQL: sql, SearchPath: path}, command: command}
	definition, err := s.resolve(ctx, admin)
	if err == nil {
		err = admin.CheckAuthors(ctx, s.code, s.family)
	}
	if err == nil {
		err = s.examine(ctx, admin, definition)
	}
	if err != nil {
		return nil, s.locate(err)
	}
	err = s.spell(ctx, admin)
	return s.cube, err
}

// vet checks all of a CREATE CUBE that can be checked without reading rows.
func (j *Job) vet(ctx context.Context, s Statement) (*study, error) {
	seen, err := j.admin.Family(ctx, s.Seen) // a temporary table is not visible from here by name
	if err != nil {
		return nil, err
	}
	if err := seen.Check(false); err != nil {
		return nil, err
	}
	study, err := j.study(ctx, &catalog.Definition{ID: catalog.NewID(), Name: s.Name, SQL: s.SQL, SearchPath: s.SearchPath, Author: s.Role}, true)
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && (pgErr.Code == "42501" || pgErr.Code == "42P01") {
		pgErr.Hint = cmp.Or(pgErr.Hint, "Cubes are built by the upstream role, so grant that to "+rewrite.Identifier(j.Upstream.User)+".")
		// That role does not even find a table in a schema that it may not use.
		return nil, cmp.Or(j.admin.CheckRights(ctx, seen, methodOf(s.Command, j.admin.Dialect) == byTriggers), err)
	} else if err != nil {
		return nil, err
	}
	if err := study.locate(j.admin.CheckLiterals(ctx, study.expressions)); err != nil {
		return nil, err
	}
	return study, j.checkOptions(ctx, s, study.command, study.cube)
}
