package engine

import (
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cuboid-db/cuboid/catalog"
	"github.com/cuboid-db/cuboid/rewrite"
)

const (
	keptAnalyses = 512
	// keptAnalysisBytes keeps the trees of huge statements from piling up.
	keptAnalysisBytes = 32 << 10
	keptPlans         = 8
)

// An analysis is what a statement's text alone decides. All sessions share it.
type analysis struct {
	*rewrite.Statement
	refusal                 *rewrite.Refusal // set if Statement is not
	sessionSQL, meaningsSQL string
	log                     *slog.Logger

	// What has been found not to work for it. These only save time.
	unliftable, unlabelled, largeLabels atomic.Bool

	mu    sync.Mutex
	plans map[string]planned
	// expansion is the latest analysis of it with views written out, and views those views.
	expansion *analysis
	views     map[rewrite.Name]string
}

type planned struct {
	plan    *rewrite.Plan
	refusal *rewrite.Refusal
	cubes   []*rewrite.Cube
}

func (e *Engine) analyse(sql string) *analysis {
	if a, ok := e.analyses.Get(sql); ok {
		return a
	}
	a := &analysis{log: e.log, plans: map[string]planned{}}
	if a.Statement, a.refusal = rewrite.Parse(sql); a.refusal == nil {
		a.sessionSQL = catalog.SessionSQL(rewrite.Quoted(a.Uses.Relations))
		a.meaningsSQL = catalog.MeaningsSQL(a.Uses.Words(), rewrite.AggregateNames())
	}
	if len(sql) <= keptAnalysisBytes {
		e.analyses.Add(strings.Clone(sql), a)
	}
	return a
}

// expand returns the analysis of a statement with some views' queries written out.
func (e *Engine) expand(a *analysis, views map[rewrite.Name]string) *analysis {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.expansion == nil || !maps.Equal(a.views, views) {
		sql, refusal := a.Expand(views)
		if a.views, a.expansion = views, (&analysis{refusal: refusal}); refusal == nil {
			a.expansion = e.analyse(sql)
		}
	}
	return a.expansion
}

// plan returns the best plan over some cubes, given the answers to an earlier one's questions.
func (a *analysis) plan(cubes cubeSet, options rewrite.Options) (*rewrite.Plan, *rewrite.Refusal) {
	switch {
	case a.refusal != nil:
		return nil, a.refusal
	case len(cubes) == 0:
		return nil, noCube
	}
	options.Cost = cubes.cost
	var key strings.Builder
	key.WriteString(options.TimeZone)
	for _, c := range cubes {
		options.Cubes = append(options.Cubes, c.Model)
		fmt.Fprintf(&key, "%p", c.Model) // planned keeps it alive, so no other can take its address
	}
	if options.Plain || options.Types != nil {
		fmt.Fprintf(&key, "%v%v%#v", options.Plain, options.Types, options.Shapes) // maps print in order
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	p, ok := a.plans[key.String()]
	if !ok {
		p.plan, p.refusal = a.planSafely(options)
		p.cubes = options.Cubes
		if len(a.plans) >= keptPlans {
			clear(a.plans)
		}
		a.plans[key.String()] = p
	}
	return p.plan, p.refusal
}

// despair replaces a plan whose questions led to a refusal, so that they are not asked each time.
func (a *analysis) despair(plan *rewrite.Plan, refusal *rewrite.Refusal) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for key, p := range a.plans {
		if p.plan == plan {
			a.plans[key] = planned{refusal: refusal, cubes: p.cubes}
		}
	}
}
