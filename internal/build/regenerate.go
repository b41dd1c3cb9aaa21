package build

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"time"

	"github.com/cuboid-db/cuboid/catalog"
	"github.com/cuboid-db/cuboid/internal/registry"
	"github.com/cuboid-db/cuboid/rewrite"
)

// regenerate takes the first step of a build from nothing, with a new dictionary.
func (j *Job) regenerate(ctx context.Context, d *catalog.Definition, goal aim) (more bool, err error) {
	s := &step{Job: j, aim: goal, started: time.Now()}
	before := goal.studied
	if before == nil {
		before, err = j.study(ctx, d, goal.ordered)
	}
	if j.unbuildable = err != nil; err != nil {
		return false, err
	}
	tracking, keyed, err := j.track(ctx, before)
	if err != nil {
		return false, err
	}
	forget := func() {
		if s.cube != nil {
			j.Registry.Discard(s.cube)
			s.cube.Release()
			s.cube = nil
		}
	}
	defer forget()
	err = j.admin.InSnapshot(ctx, d.ID, before.family, func(snapshot *catalog.Snapshot) error {
		forget()
		now, err := j.study(ctx, d, goal.ordered) // under locks, so it stays true
		if err == nil {
			err = now.spell(ctx, j.admin)
		}
		if err != nil {
			return err
		}
		now.partitionBy(before.cube.Partition)
		if !now.family.Equal(before.family) || now.approval != before.approval {
			return catalog.ErrMoved
		}
		if err := snapshot.Tracked(ctx, tracking); err != nil {
			return err
		}
		s.snapshot = snapshot
		if err := s.begin(ctx, now, keyed, tracking.Columns()); err != nil {
			return err
		}
		return now.locate(s.run(ctx))
	})
	if err == nil {
		more, err = s.publish(ctx)
	}
	if err == nil {
		j.Registry.Add(s.cube)
		s.cube.Release()
		s.cube = nil
	}
	return more, err
}

// track settles the study's partition and installs its triggers.
func (j *Job) track(ctx context.Context, s *study) (*catalog.Tracking, uint32, error) {
	if s.cube.Partition >= 0 && s.command.Option(rewrite.PartitionBy).Value == "" && !s.cube.KeyIsDate() {
		// A time that was not asked for may be a raw one, with a value for every row.
		query, err := s.cube.KeysSQL(false)
		if err != nil {
			return nil, 0, err
		}
		many, err := j.admin.HasMore(ctx, s.stored.SearchPath, query, maxSegments/2)
		if err != nil {
			return nil, 0, s.locate(err)
		}
		if many {
			s.partitionBy(-1)
		}
	}
	tracking, keyed, err := s.tracking(ctx, j.admin)
	if err != nil {
		return nil, 0, err
	}
	return tracking, keyed, j.admin.Track(ctx, tracking)
}

// begin makes the generation that the step starts.
func (s *step) begin(ctx context.Context, study *study, keyed uint32, watched []string) (err error) {
	if study.basis.Division, err = study.divide(ctx, s.admin); err != nil {
		return err
	}
	model, err := json.Marshal(study.basis)
	if err != nil {
		return err
	}
	s.generation = &catalog.Generation{
		Name: rand.Text(), Model: string(model), Approval: study.approval, Findings: study.findings, Code: study.code, Keyed: keyed,
		Watched: watched, Dimensions: study.cube.Declared(), Measures: study.cube.Aggregates,
	}
	if study.basis.Division != nil {
		s.generation.Divided = study.basis.Division.Table
	}
	if err := s.snapshot.Fingerprint(ctx, s.generation); err != nil {
		return err
	}
	d := study.stored
	s.cube, err = s.Registry.Create(registry.Manifest{Database: s.Database, ID: d.ID, Generation: s.generation.Name, SQL: d.SQL, Basis: study.basis})
	if err == nil && s.cube.HasTokens() { // before the rows, for a source that is not under the snapshot
		s.tokens, _, err = s.readTokens(ctx, nil)
	}
	return err
}
