package cubestore

import (
	"context"
	"slices"
	"sort"
)

// arrange gives a part, which has at least its base, the cuboids that suit a layout and fit its budget.
func (d *directory) arrange(ctx context.Context, mem *arena, b budget, progress func(done, total int)) error {
	if d.Plan.MaxSize, d.Plan.Full = b.MaxSize, false; d.Tiers == nil && len(d.Spaces) > 0 {
		d.Tiers = d.emptyTiers()
	}
	kept, declared := d.keptSize()
	if _, err := b.spare(kept, declared); err != nil {
		return err
	}
	s, err := d.surveyBase(ctx, mem)
	if err != nil {
		return err
	}
	p, err := d.newPlanner(ctx, s, d.options(), b)
	if err != nil {
		return err
	}
	// If the estimate is past the budget, the true size may still be within it.
	guess, _ := b.target(kept+p.unbuilt(), 0)
	p.choose(guess)
	if err := d.build(ctx, mem, p, b, progress); err != nil {
		return err
	}
	if err := d.buildSpans(ctx, mem, p.products()); err != nil {
		return err
	}
	d.Plan.OrderBy, d.Plan.ShardBy = slices.Clone(b.OrderBy), b.ShardBy
	return d.fit(b, p.products(), p.required)
}

// unbuilt estimates the bytes of the required products that are still to be built.
func (p *planner) unbuilt() (bytes int64) {
	for _, o := range p.taken[:p.required] {
		if !o.built {
			bytes += int64(o.bytes)
		}
	}
	return bytes
}

// fit holds the part to its budget by true sizes. It keeps as many of the products as it can, and gives what is left
// to the record of unmet needs.
func (d *directory) fit(b budget, products []product, required int) error {
	kept, declared := d.keptSize()
	spare, err := b.target(kept, declared)
	if err != nil {
		return err
	}
	built, tiers, seen := d.Cuboids, d.Tiers, b.Workload.sightings(d.Schema)
	fits := func(optional int) bool {
		d.Cuboids, d.Tiers = built.only(products[:required+optional]), onlySpans(tiers, products[:required+optional])
		d.Plan.Unmet = d.slow(seen, b.Rows > b.rows)
		return fileSize(d) <= kept+spare
	}
	if optional := len(products) - required; !fits(optional) {
		tooMany := sort.Search(optional, func(n int) bool { return !fits(n) })
		if !fits(max(0, tooMany-1)) {
			d.Plan.Unmet, d.Plan.Full = nil, true
		}
	}
	return nil
}

// keptSize returns the size of the file with only the required cuboids that it has, and how much of that is
// for declared cuboids.
func (d *directory) keptSize() (kept, declared int64) {
	bare := *d
	bare.Tiers, bare.Plan.Unmet, bare.Plan.Full = nil, nil, false
	bare.Cuboids = d.Cuboids.only(d.required())
	for _, c := range bare.Cuboids {
		if c.Dims != allDims(len(d.Dimensions)) {
			declared += c.size()
		}
	}
	return fileSize(&bare), declared
}
