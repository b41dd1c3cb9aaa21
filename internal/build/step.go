package build

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"time"

	"github.com/cuboid-db/cuboid/catalog"
	"github.com/cuboid-db/cuboid/internal/registry"
	"github.com/cuboid-db/cuboid/rewrite"
)

// maxSegments bounds the distinct values of a cube's partition dimension.
const maxSegments = 50_000

// A step is the work done in one snapshot: give the changed segments new versions,
// then build some of those that this proxy lacks.
type step struct {
	*Job
	aim
	cube       *registry.Cube
	snapshot   *catalog.Snapshot
	generation *catalog.Generation // if the step starts one
	tokens     *catalog.Tokens     // as the snapshot shows them
	started    time.Time

	version  string // for whatever the step renews
	segments []catalog.Segment
	more     bool
	pages    int64 // of the facts, if the step starts a generation and they can be read in ranges
}

func (s *step) run(ctx context.Context) error {
	s.version, s.segments = rand.Text(), slices.Clone(s.snapshot.State.Segments)
	changed := s.snapshot.Status.Changed
	atOnce, err := s.readsAtOnce(ctx)
	if err != nil {
		return err
	}
	if atOnce {
		s.segments, changed = nil, nil
	} else if s.catchUp {
		if err := s.survey(ctx); err != nil {
			return err
		}
		if err := s.retain(ctx); err != nil {
			return err
		}
		changed = nil
	}
	cube := s.cube.Current()
	if cube == nil {
		return catalog.ErrMoved
	}
	defer cube.Release()
	cover, err := cube.Cover(&catalog.State{Version: rand.Text(), Segments: s.segments}, changed)
	if err != nil {
		return err
	}
	var batch []catalog.Segment
	var rows int64
	for _, segment := range cover.Buildable() {
		if s.more = rows >= s.StepRows; s.more {
			break
		}
		batch, rows = append(batch, segment), rows+segment.Rows
	}
	if len(batch) > 0 || atOnce {
		if err := s.load(ctx, batch, layoutOf(s.snapshot.Definition, cube, cover)); err != nil {
			return err
		}
	}
	return s.checkReads(ctx, s.snapshot)
}

// readsAtOnce reports whether a build from nothing can do without a survey, which would be one more pass over the
// facts: all of them belong in this step, and readers can share them by pages.
func (s *step) readsAtOnce(ctx context.Context) (atOnce bool, err error) {
	model, d := s.cube.Model, s.snapshot.Definition
	if s.generation == nil || !model.HasPages() {
		return false, nil
	}
	s.pages, err = s.snapshot.Pages(ctx, model.Tables[0].OID)
	if s.pages == 0 || model.Partition < 0 || !s.catchUp || d.Retention != "" || s.hasRange() {
		return false, err
	}
	facts, err := s.admin.PlannedRows(ctx, d.SearchPath, "SELECT FROM "+model.Tables[0].Name.SQL())
	if err != nil {
		return false, err
	}
	whole, err := s.plan(ctx, rewrite.Selection{})
	return 2*max(facts, whole.Rows) <= float64(s.StepRows), err // a guess may be low
}

// discover takes the segments from the rows that were read, in place of a survey.
func (s *step) discover(ctx context.Context, rows map[string]int64) (err error) {
	model := s.cube.Model
	if len(rows) > maxSegments {
		return tooManySegments(model)
	}
	keys, null := registry.KeyArray(model, slices.Sorted(maps.Keys(rows)))
	s.segments, err = s.snapshot.Survey(ctx, "SELECT pg_catalog.unnest($1)", maxSegments, model.Fields[model.Partition].Type.Array, keys, null)
	for i := range s.segments {
		s.segments[i].Version = s.version
	}
	return err
}

// checkReads leaves out the cubes whose definition answers for what may change.
func (s *step) checkReads(ctx context.Context, reader *catalog.Snapshot) error {
	if m := methodOf(s.cube.Command, s.admin.Dialect); m == byQuery || m == unnoticed {
		return nil
	}
	return reader.CheckReads(ctx)
}

// renewsInPart reports whether a refresh can tell which segments have changed.
func (s *step) renewsInPart() bool {
	return methodOf(s.cube.Command, s.admin.Dialect) == byTriggers || s.cube.Stored || s.cube.Division != nil
}

// survey counts the rows of the changed segments, and gives those that still have any a new version.
func (s *step) survey(ctx context.Context) error {
	model, changed, all := s.cube.Model, s.snapshot.Status.Changed, s.generation != nil
	found := []catalog.Segment{{Key: catalog.NullKey}}
	switch {
	case !all && len(changed) == 0:
		return nil
	case model.Partition >= 0:
		query, err := model.KeysSQL(!all)
		if err != nil {
			return err
		}
		var keys []byte
		var null bool
		if !all {
			keys, null = registry.KeyArray(model, changed)
		}
		if found, err = s.snapshot.Survey(ctx, query, maxSegments+1, model.Fields[model.Partition].Type.Array, keys, null); err != nil {
			return err
		}
	}
	pinned, renewed := map[string]bool{}, map[string]bool{}
	for _, key := range changed {
		renewed[key] = true
	}
	s.segments = slices.DeleteFunc(s.segments, func(old catalog.Segment) bool {
		pinned[old.Key] = old.Pinned
		return all || renewed[old.Key]
	})
	for _, segment := range found {
		segment.Version, segment.Pinned = s.version, pinned[segment.Key]
		s.segments = append(s.segments, segment)
	}
	if len(s.segments) > maxSegments {
		return tooManySegments(model)
	}
	return nil
}

func tooManySegments(model *rewrite.Cube) error {
	return catalog.Problem("54000", "Partition by a coarser dimension, such as a day.",
		"%s has more than %d values, and a cube cannot have so many segments", model.Dimensions[model.Partition], maxSegments)
}

// retain takes the versions from segments that retention leaves upstream, and gives new ones to those that return or are in the range asked for.
func (s *step) retain(ctx context.Context) (err error) {
	model, retention := s.cube.Model, s.snapshot.Definition.Retention
	if model.Partition < 0 {
		if s.hasRange() {
			return catalog.Problem("22023", "Give it a partition_by.", "the cube has no segments to make a range of")
		}
		return nil
	}
	keyType := model.Fields[model.Partition].Type.Name
	expired, asked := make([]bool, len(s.segments)), make([]bool, len(s.segments))
	if retention != "" {
		expired, err = s.snapshot.Expired(ctx, s.segments, keyType, model.KeyIsTime(), retention)
	}
	if err == nil && s.hasRange() {
		asked, err = s.snapshot.InRange(ctx, s.segments, keyType, s.from, s.to)
	}
	var inherited map[string]bool
	if err == nil && retention != "" && !s.snapshot.Definition.Live {
		inherited, err = s.backfilled(ctx, model)
	}
	for i := 0; i < len(s.segments) && err == nil; i++ {
		segment := &s.segments[i]
		segment.Pinned = expired[i] && (asked[i] || inherited[segment.Key] || segment.Pinned && !s.full)
		if expired[i] && !segment.Pinned {
			segment.Version, segment.Bytes = "", 0
		} else if asked[i] || segment.Version == "" {
			segment.Version, segment.Bytes = s.version, 0
		}
	}
	return err
}

// publish commits the step, and deletes the parts that it has made useless.
func (s *step) publish(ctx context.Context) (more bool, err error) {
	state := s.snapshot.State
	if !s.catchUp && s.generation == nil { // the changed segments keep their versions
		s.tokens = state.Tokens
	}
	if s.generation != nil || s.tokens != state.Tokens || !slices.Equal(s.segments, state.Segments) {
		state = &catalog.State{Version: s.version, Segments: s.segments, Tokens: s.tokens}
	}
	s.cube.Learn(state)
	caughtUp := s.generation != nil || s.catchUp && s.renewsInPart()
	standby, err := s.admin.IsStandby(ctx)
	if err == nil && (caughtUp || state != s.snapshot.State && !standby) {
		err = s.snapshot.Publish(ctx, catalog.Step{
			Generation: s.generation, State: state, CaughtUp: caughtUp, Hashed: s.cube.Stored, Took: time.Since(s.started),
		})
	}
	if err != nil {
		return false, err
	}
	return s.more, dropUnused(s.cube, state)
}

func dropUnused(held *registry.Cube, state *catalog.State) error {
	cube := held.Current()
	if cube == nil {
		return nil
	}
	defer cube.Release()
	cover, err := cube.Cover(state, nil)
	if err != nil {
		return err
	}
	return dropShareless(cube, cover)
}

// dropShareless deletes the parts that give nothing to a cover.
func dropShareless(cube *registry.Cube, cover *registry.Cover) error {
	var unused []*registry.Part
	for _, share := range cover.Shares {
		if len(share.Segments) == 0 {
			unused = append(unused, share.Part)
		}
	}
	if unused == nil {
		return nil
	}
	return cube.Replace("", unused)
}
