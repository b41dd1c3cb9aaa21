package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/cuboid-db/cuboid/catalog"
	"github.com/cuboid-db/cuboid/internal/registry"
	"github.com/cuboid-db/cuboid/rewrite"
)

// choose finds the best plan whose cubes pass every check. A cube that fails gives way to the next.
func (a *attempt) choose(ctx context.Context) error {
	var failure *rewrite.Refusal
	candidates := a.cubes.without(a.failed...)
	for a.plan = nil; a.plan == nil; {
		if err := a.seeThroughViews(); err != nil {
			return err
		}
		_, a.repeated = a.link.cache.environments[a.analysis]
		plan, refusal := a.analysis.plan(candidates, a.options())
		if refusal != nil {
			return refused{cmp.Or(failure, refusal)}
		}
		err := a.check(ctx, candidates.usedBy(plan))
		if err != nil {
			return err
		}
		if refusal := a.judgeSession(); refusal != nil {
			return refused{refusal}
		}
		if plan, err = a.answerQuestions(ctx, candidates, plan); err != nil {
			return err
		}
		if err := a.judgeLifted(plan); err != nil {
			return err
		}
		a.plan, a.covers = plan, map[*registry.Cube]*registry.Cover{}
		a.ventured = a.ventured || slices.ContainsFunc(plan.Finish.Params, func(p rewrite.Param) bool { return p.Algebra != nil })
		for _, b := range plan.Blocks {
			if refusal, err := a.admit(ctx, plan, b); err != nil {
				return err
			} else if refusal != nil {
				if failure == nil || failure.Reason == otherTable || failure.Reason == otherVersion {
					failure = refusal
				}
				a.plan, candidates = nil, candidates.without(a.cubes.of(b.Cube))
			}
		}
		if a.plan != nil && a.needsSnapshot() {
			if again, err := a.takeSnapshot(); err != nil {
				return err
			} else if again {
				a.plan = nil
			}
		}
	}
	refusal := a.judgePlan(a.plan)
	if refusal == nil && a.hasSnapshot() {
		refusal = a.judgePresent(ctx, candidates.usedBy(a.plan))
	}
	if refusal != nil {
		return refused{refusal}
	}
	return nil
}

// admit judges a block, and finds the cover of its cube.
func (a *attempt) admit(ctx context.Context, plan *rewrite.Plan, b *rewrite.Block) (*rewrite.Refusal, error) {
	if refusal := a.judgeBlock(b); refusal != nil {
		return refusal, nil
	}
	cube := a.cubes.of(b.Cube)
	if a.covers[cube] == nil {
		if err := a.cover(ctx, plan, cube); err != nil {
			return splitRefusal(err)
		}
	}
	for _, table := range b.LeftOut {
		if name := b.Cube.Tables[table].Name.Name; slices.Contains(a.covers[cube].Repeats, table) {
			return rewrite.Refuse(lookupNotUnique, "in cube %s, some rows match several rows of %s", b.Cube.Name, name).
				WithHint("Make the join key of %s unique and run REFRESH CUBE %s FULL, or create a cube without it.", name, b.Cube.Name), nil
		}
	}
	return nil, nil //nolint:nilnil // nothing speaks against it
}

// cover works out which segments a cube can answer for.
func (a *attempt) cover(ctx context.Context, plan *rewrite.Plan, cube *registry.Cube) error {
	if a.assumed == nil && !cube.Intact() { // a shortcut looks while it waits
		return refused{damaged}
	}
	status := a.findings.statuses[cube]
	if cube.State(status.Version) == nil { // another proxy made it, or this one before a restart
		refusal := a.askPresent(ctx, func(ctx context.Context, admin *catalog.Admin) error {
			state, err := admin.State(ctx, cube.ID)
			if err == nil {
				cube.Learn(state)
			}
			return err
		})
		if refusal != nil {
			return refused{refusal}
		}
	}
	state := cube.State(status.Version)
	if state == nil {
		return refused{rewrite.Refuse(otherVersion, "this snapshot shows a version of cube %s that this proxy never saw", cube.Model.Name)}
	}
	moved, err := a.vouch(ctx, plan, cube, state.Tokens)
	if err != nil {
		return err
	}
	cover, err := cube.Cover(state, append(moved, status.Changed...))
	if err != nil || len(cover.Missing) > 0 && cube.Model.Partition < 0 {
		return refused{rewrite.Refuse(unbuilt, "this proxy has yet to build cube %s", cube.Model.Name)}
	}
	a.covers[cube] = cover
	return nil
}

// scoped returns a statement that takes the client's parameters and is read in this environment.
func (a *attempt) scoped(sql string) statement {
	return statement{sql, packTypes(a.findings.types), a.findings.digest}
}
