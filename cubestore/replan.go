package cubestore

import (
	"context"
	"errors"
	"slices"
)

const (
	// A need is slow if it costs so many times what a cuboid of its own might.
	slowFactor = 2
	// A slow need that a plan has passed over is heard again once its share is so many times greater.
	reconsiderFactor = 4
)

// A planRecord says what a part was planned for.
type planRecord struct {
	MaxSize int64  `json:"maxSize,omitzero"`
	OrderBy []int  `json:"orderBy,omitzero"`
	ShardBy DimSet `json:"shardBy,omitzero"`
	// Unmet are the needs that it left slow.
	Unmet []sighting `json:"unmet,omitempty"`
	// Full says that the budget had no room even to list those.
	Full bool `json:"full"`
}

func (r *planRecord) sortsAs(l Layout) bool {
	return r.ShardBy == l.ShardBy && slices.Equal(r.OrderBy, l.OrderBy)
}

// excess returns how much more a need costs than it might, or 0 if it is not slow.
func (d *directory) excess(options []option, s sighting, split bool) float64 {
	// A client feels the round trips too. A small part is soon written again, so there less will do.
	fixed := min(queryCost, max(scanCost, float64(d.base().Cells)/2))
	beyond := func(cost, ideal float64) float64 {
		if cost+fixed > slowFactor*(ideal+fixed) {
			return cost - ideal
		}
		return 0
	}
	want := d.demandOf(s.Need, split, 0)
	best, _ := cheapest(options, &want, nil)
	if best.dims != want.dims || best.sets && want.addsUp && want.separate.covers(want.dims) {
		var cost float64
		all := d.bySpans(want, len(d.Tiers))
		for _, own := range all[:min(len(all), 2)] { // its days, and its finest spans
			_, least := cheapest(options, &own, nil)
			cost += least
		}
		if excess := beyond(cost, totalCost*d.mostCells(want.dims, d.cardinalities())); excess > 0 {
			return excess
		}
	}
	order := d.smallest(best.dims).Order
	return beyond(totalCost*d.visited(s.Need, order, best.cells), totalCost*d.visited(s.Need, leading(order, d.sortOrder(s.Filtered)), best.cells))
}

func (d *directory) slow(seen []sighting, split bool) []sighting {
	options := d.options()
	return slices.DeleteFunc(slices.Clone(seen), func(s sighting) bool { return d.excess(options, s, split) == 0 })
}

func (p *Part) budget(l Layout) budget {
	return budget{l, p.dir.Rows, p.dictionary.Size(), defaultBudget(p.dir)}
}

// WorthReplanning reports, without reading any cell, whether [Part.Replan] is called for: the layout's options are
// not those of the part, the part has outgrown its share, or queries for which it was not planned have wasted
// about as much as reading all of it.
func (p *Part) WorthReplanning(l Layout) bool {
	d := p.dir
	spare, err := p.budget(l).spare(p.kept, 0)
	if d.Plan.MaxSize != l.MaxSize || !d.Plan.sortsAs(l) || l.MaxSize > 0 && p.Size() > p.kept+spare {
		return true
	}
	if err != nil || d.Plan.Full {
		return false
	}
	var wasted float64
	options := d.options()
	for _, s := range l.Workload.sightings(d.Schema) {
		if !slices.ContainsFunc(d.Plan.Unmet, func(old sighting) bool { return old.Need == s.Need && s.Share < reconsiderFactor*old.Share }) {
			wasted += float64(l.Workload[s.Need]) * d.excess(options, s, l.Rows > d.Rows)
		}
	}
	return wasted > 0 && wasted >= float64(p.Size())
}

// Replan writes a part with the same rows and Meta, and the cuboids that suit f.Layout. It copies those that stay,
// and makes new ones from them.
func (p *Part) Replan(ctx context.Context, path string, o Options, f FinishOptions) error {
	if o.Dictionary != p.dictionary {
		return errOtherDictionary
	}
	mem := spillingArena(o.Memory, o.Dictionary.dir)
	defer mem.release()
	return guard(func() error {
		d := &directory{} // of its own, since writing changes it
		if err := errors.Join(f.Layout.validate(p.dir.Schema), p.file.read(d)); err != nil {
			return err
		}
		for dim := range d.Dimensions {
			d.Dimensions[dim].Values = p.dir.Dimensions[dim].Values
		}
		if err := d.arrange(ctx, mem, p.budget(f.Layout), f.Progress); err != nil {
			return err
		}
		return publish(ctx, path, d)
	})
}
