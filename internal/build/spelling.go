package build

import (
	"context"
	"slices"

	"github.com/cuboid-db/cuboid/catalog"
	"github.com/cuboid-db/cuboid/rewrite"
)

// spell finds the other ways to write a definition, by which a view and its tables come to match. Only a cube that
// is to be matched with queries needs them.
func (s *study) spell(ctx context.Context, admin *catalog.Admin) (err error) {
	if s.basis.Facts.Spellings, err = s.spellings(ctx, admin); err == nil {
		s.cube, err = rewrite.NewCube(s.cube.Definition, s.basis.Facts)
	}
	return s.locate(err)
}

func (s *study) spellings(ctx context.Context, admin *catalog.Admin) (found rewrite.Spellings, err error) {
	d, path := s.cube.Definition, s.stored.SearchPath
	if found.Deparsed, err = admin.Deparse(ctx, path, s.command.Body.SQL, d.Columns()); err != nil {
		return found, err
	}
	if len(d.Tables) == 1 && d.Tables[0].View {
		if err := s.spellView(ctx, admin, d.Tables[0], &found); err != nil {
			return found, err
		}
	}
	var uses rewrite.Uses
	for _, sql := range append(found.View, found.Deparsed) {
		if statement, refusal := rewrite.Parse(sql); refusal == nil {
			uses.Names = append(uses.Names, statement.Uses.Names...)
		}
	}
	meanings, err := admin.Meanings(ctx, uses.Words())
	found.Resolutions = resolutions(meanings, uses.Names, path)
	return found, err
}

func (s *study) spellView(ctx context.Context, admin *catalog.Admin, view *rewrite.Table, found *rewrite.Spellings) error {
	path := s.stored.SearchPath
	expanded, err := expandViews(ctx, admin, path, "SELECT * FROM "+view.Name.SQL())
	if expanded == nil || err != nil {
		return err
	}
	if found.Behind, err = findTables(ctx, admin, path, expanded.Uses.Relations); err != nil {
		return err
	}
	meaning, err := admin.Deparse(ctx, path, expanded.SQL, len(view.Columns))
	if meaning == "" {
		return err
	}
	found.View = []string{expanded.SQL}
	for _, sql := range rewrite.Plainer(expanded.SQL) {
		other, err := admin.Deparse(ctx, path, sql, len(view.Columns))
		if other == meaning && sql != expanded.SQL {
			found.View = append(found.View, sql)
		}
		if other == meaning || err != nil {
			return err
		}
	}
	return nil
}

// expandViews writes out the views that a query reads, at any depth. It returns nil if it can write out none.
func expandViews(ctx context.Context, admin *catalog.Admin, path []string, sql string) (expanded *rewrite.Statement, err error) {
	for statement, refusal := rewrite.Parse(sql); refusal == nil; expanded = statement {
		names := statement.Uses.Relations
		views, err := admin.Views(ctx, path, rewrite.Quoted(names))
		if err != nil || !slices.ContainsFunc(views, func(v catalog.View) bool { return v.Revision != "" }) {
			return expanded, err
		}
		queries := map[rewrite.Name]string{}
		for i, v := range views {
			if v.Revision != "" {
				queries[names[i]] = v.Query
			}
		}
		if sql, refusal = statement.Expand(queries); refusal == nil {
			statement, refusal = rewrite.Parse(sql)
		}
	}
	return nil, nil //nolint:nilnil // such a view is served only by its name
}
