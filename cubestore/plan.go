package cubestore

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
)

const (
	maxOptional = 600 // products
	// scanCost is what any scan costs, so that a saving far below it is not felt. queryCost adds the round trips.
	scanCost, queryCost = 20_000, 300_000
	// A product must make some demand this much cheaper.
	minSpeedup = 1.25
	// Sets must make a query this much quicker than those of the cuboid that has the additive dimensions too.
	minAdditiveSpeedup = 4
	// Optional products may take the work of reading the base so many times, by how many dimensions it has.
	minPasses, maxPasses, passesPerDimension = 5, 15, 0.5
	minWork                                  = 40e6
	idWork                                   = 4 // the least that such a pass counts for each id
	// Writing sets takes writeWork times as long as uniting them, and byteWork for each byte of fresh memory.
	writeWork, byteWork = 4, 2
	// columnWork is that of reading a cell's code or lane, and cellWork that of numbering, sorting and writing a cell.
	columnWork, cellWork = 0.8, 200
	cachedCells          = 1 << 16 // take next to none of that
	// planRounds is how often the choice is extended and then pruned.
	planRounds = 3
	// reservedWork is the share that each leaves to the next, for what its choices have made cheap.
	reservedWork = 0.02
)

// A planner chooses products by their benefit per byte, counting the work of building them as bytes too.
type planner struct {
	*directory
	survey
	seen    []sighting
	split   bool
	demands [][]demand  // by space, totals first
	costs   [][]float64 // of each, from what is taken

	built, offered []option
	cells          map[DimSet]float64
	coreCells      float64
	taken          []option // those required, and then the others in order of choice
	required       int
	has            map[product]bool // that are taken

	maxBytes, maxWork float64
	bytes, work       float64 // of the optional products that are taken
	// passes are how many over the base a small cuboid's product takes, by space as demands are. Scaffolds share them.
	passes []float64
}

// newPlanner sizes the candidates, and takes those that are required. The base must be among the built.
func (d *directory) newPlanner(ctx context.Context, s survey, built []option, b budget) (*planner, error) {
	p := &planner{directory: d, survey: s, seen: b.Workload.sightings(d.Schema), split: b.Rows > b.rows, built: built}
	rng := rand.New(rand.NewPCG(1, 1)) // the same input gives the same file
	most := minShapes + min(int(s.rows/rowsPerShape), (maxShapes-minShapes)/(1+len(d.Spaces)/4))
	shapes, others := d.imagineShapes(rng, most), append(d.seenDemands(p.seen, p.split), d.rareDemands()...)
	p.passes = slices.Repeat([]float64{1.0 / scaffoldShrink}, 1+len(d.Spaces))
	p.demands = make([][]demand, 1+len(d.Spaces))
	oneOfSeveral := 2*b.Rows > 3*b.rows // before a build, the cube's rows are only a guess
	for _, want := range slices.Concat(d.imaginedDemands(shapes, oneOfSeveral), d.tripleDemands(4*most), others) {
		p.demands[want.space+1] = append(p.demands[want.space+1], d.bySpans(want, len(s.tiers))...)
	}
	var imagined, asked []DimSet
	for _, s := range shapes {
		imagined = append(imagined, s.dims)
	}
	for _, want := range others {
		asked = append(asked, want.dims)
	}
	candidates, required := slices.Concat(withUnions(rng, imagined), withUnions(rng, asked), d.bundles(rng, &s, most)), d.required()
	if err := p.offer(ctx, d.withAdditives(candidates), required); err != nil {
		return nil, err
	}
	options := make(map[product]option, len(p.offered))
	for _, o := range p.offered {
		options[o.product] = o
	}
	for _, r := range required {
		p.taken = append(p.taken, options[r])
	}
	p.required = len(required)
	return p, nil
}

// offer lists the options: what is built, what is required, and all that the candidates could hold.
func (p *planner) offer(ctx context.Context, candidates []DimSet, required []product) error {
	p.cells = map[DimSet]float64{}
	isBuilt, maySet := map[product]bool{}, map[DimSet]bool{}
	for _, o := range p.built {
		if isBuilt[o.product] = true; o.tier == 0 {
			p.cells[o.dims] = o.cells
		}
	}
	for _, dims := range candidates {
		maySet[dims] = true
	}
	for _, r := range required {
		candidates = append(candidates, r.dims)
	}
	slices.Sort(candidates)
	candidates = slices.Compact(candidates)
	cells := make([]float64, len(candidates))
	err := parallel(ctx, workers(), len(candidates), func(_, i int) error {
		cells[i] = p.estimate(candidates[i], p.survey.cells)
		return nil
	})
	if err != nil {
		return err
	}
	for i, dims := range candidates {
		p.cells[dims] = cells[i]
	}
	p.coreCells = p.cells[p.core()]
	options := make([][]option, len(candidates))
	err = parallel(ctx, workers(), len(candidates), func(_, i int) error {
		options[i] = slices.DeleteFunc(p.optionsOf(candidates[i], maySet[candidates[i]]), func(o option) bool { return isBuilt[o.product] })
		return nil
	})
	p.offered = append(p.withoutRepeats(slices.Concat(options...)), p.built...)
	return err
}

// withoutRepeats drops the sets that would only join others along additive dimensions, where no id repeats.
func (p *planner) withoutRepeats(options []option) []option {
	costs := map[product]float64{}
	for _, o := range slices.Concat(options, p.built) {
		costs[o.product] = o.cost
	}
	return slices.DeleteFunc(options, func(o option) bool {
		if !o.sets || o.dims == p.core() {
			return false
		}
		apart := p.closure(o.dims | p.Spaces[o.space].Additive)
		if o.tier > 0 {
			apart = p.spanDims(apart)
		}
		cost, ok := costs[product{apart, o.space, true, o.tier}]
		return ok && apart != o.dims && cost+queryCost < minAdditiveSpeedup*(o.cost+queryCost)
	})
}

// optionsOf lists what a cuboid could hold, but for sets that are sure to gain nothing.
func (p *planner) optionsOf(dims DimSet, withSets bool) []option {
	cells := p.cells[dims]
	all := []option{p.totalsOption(p.directory, dims, cells)}
	for space, ids := range p.Spaces {
		all = append(all, p.countsOption(dims, space, cells))
		apart := p.closure(dims | ids.Additive)
		worthwhile := withSets && (apart == dims || (cellCost+runCost)*p.estimate(apart, nil) > (minAdditiveSpeedup-1)*queryCost)
		if worthwhile && cells*minSpeedup < p.coreCells || dims == p.core() {
			all = append(all, p.sizeSets(product{dims, space, true, 0}))
		}
		for tier := 1; worthwhile && tier <= len(p.tiers) && p.spansMayPay(dims, space); tier++ {
			all = append(all, p.sizeSets(product{p.spanDims(dims), space, true, tier}))
		}
	}
	return all
}

// spansMayPay is false if days share no id, so that their counts add up.
func (p *planner) spansMayPay(dims DimSet, space int) bool {
	return dims.has(p.Schema.Partition) && !p.Spaces[space].Additive.has(p.Schema.Partition)
}

// sizeSets returns the option of a product that has sets.
func (p *planner) sizeSets(sets product) option {
	ranges := p.estimate(sets.dims&p.Spaces[sets.space].Additive, nil)
	if sets.tier == 0 {
		return p.setsOption(sets.dims, sets.space, p.cells[sets.dims], ranges)
	}
	s := &p.tiers[sets.tier-1]
	o := s.setsOption(sets.dims, sets.space, min(s.cells(sets.dims), p.mostCells(sets.dims, s.values)), ranges)
	o.tier, o.bytes = sets.tier, o.bytes+s.codeBytes(o.dims, o.cells)
	return o
}

// estimate returns the cells of a cuboid. Unless they are known or can be counted in a sample, it is a bound.
func (p *planner) estimate(dims DimSet, sampled func(DimSet) float64) float64 {
	if cells, ok := p.cells[p.closure(dims)]; ok {
		return cells
	}
	cells := min(p.mostCells(dims, p.values), p.cells[allDims(len(p.Dimensions))])
	if sampled != nil {
		return min(cells, sampled(dims))
	}
	return cells
}

// choose spends up to so many bytes.
func (p *planner) choose(bytes int64) {
	p.maxBytes, p.maxWork = float64(bytes), minWork
	passes := min(maxPasses, minPasses+passesPerDimension*float64(p.core().count()))
	for _, o := range p.taken {
		if o.dims == p.core() {
			pass := max(o.cost, cellCost*o.cells)
			if o.sets { // a build's time follows its ids, however well they pack
				pass = max(pass, idWork*p.pairs[o.space])
			}
			p.maxWork += passes * pass
		}
	}
	p.tally()
	if bytes <= 0 {
		return
	}
	p.takeSegmentSets()
	settled := len(p.taken)
	// A first choice shows which scaffolds there will be, and how much they save.
	if p.extend(); p.studyScaffolds() {
		p.taken = p.taken[:settled]
		p.tally()
	}
	all := p.maxWork
	for round := range planRounds {
		p.maxWork = all * (1 - reservedWork*float64(planRounds-1-round))
		p.extend()
		p.prune(settled)
		p.tally()
	}
	p.rank(settled)
}

// rank takes the chosen options again, by their merit for their bytes alone. If they turn out larger than was
// thought, the last are the ones to drop.
func (p *planner) rank(settled int) {
	p.offered, p.taken, p.maxWork = slices.Clone(p.taken), p.taken[:settled], math.Inf(1)
	p.tally()
	p.extend()
}

// takeSegmentSets takes each segment's ids and each span's, which any count needs once a segment is hidden, and on
// which all algebra of sets starts.
func (p *planner) takeSegmentSets() {
	partition := p.Schema.partitionSet()
	dims := p.closure(partition)
	if partition == 0 || p.cells[dims] > p.scaffoldCells() {
		return
	}
	for space := range p.Spaces {
		cuboid, sets := p.option(totalsOf(dims)), p.option(product{dims, space, true, 0})
		if p.bytes+cuboid.bytes+sets.bytes <= p.maxBytes {
			p.take(cuboid)
			p.take(sets)
		}
		for tier := 1; tier <= len(p.tiers) && p.spansMayPay(dims, space); tier++ {
			if spans := p.option(product{p.spanDims(dims), space, true, tier}); p.bytes+spans.bytes <= p.maxBytes {
				p.take(spans)
			}
		}
	}
}

// option returns that of some totals or sets, and offers it if it is new.
func (p *planner) option(wanted product) *option {
	if at := slices.IndexFunc(p.offered, func(o option) bool { return o.product == wanted }); at >= 0 {
		return &p.offered[at]
	}
	if wanted.tier == 0 {
		p.cells[wanted.dims] = p.estimate(wanted.dims, p.survey.cells)
	}
	if wanted.sets {
		p.offered = append(p.offered, p.sizeSets(wanted))
	} else {
		p.offered = append(p.offered, p.totalsOption(p.directory, wanted.dims, p.cells[wanted.dims]))
	}
	return &p.offered[len(p.offered)-1]
}

func (p *planner) take(o *option) {
	if !p.has[o.product] {
		p.bytes, p.work, p.taken = p.bytes+o.bytes, p.work+p.workOf(o), append(p.taken, *o)
		p.note(o)
	}
}

// products returns what is taken, in falling order of need.
func (p *planner) products() []product {
	products := make([]product, len(p.taken))
	for i, o := range p.taken {
		products[i] = o.product
	}
	return products
}

// tally works out what follows from the taken options.
func (p *planner) tally() {
	p.costs, p.has, p.bytes, p.work = make([][]float64, len(p.demands)), map[product]bool{}, 0, 0
	for i, demands := range p.demands {
		p.costs[i] = slices.Repeat([]float64{math.Inf(1)}, len(demands))
	}
	for i := range p.taken {
		if p.note(&p.taken[i]); i >= p.required {
			p.bytes, p.work = p.bytes+p.taken[i].bytes, p.work+p.workOf(&p.taken[i])
		}
	}
}

func (p *planner) note(o *option) {
	p.has[o.product] = true
	for i, costs := 0, p.costs[o.space+1]; i < len(costs); i++ {
		costs[i] = min(costs[i], o.costOf(&p.demands[o.space+1][i]))
	}
}

// source returns the cheapest option from which another can be made, and the cost of reading it.
func (p *planner) source(o *option) (*option, float64) {
	want := demand{dims: o.dims, space: o.space, addsUp: !o.sets, tiers: 1 << o.tier}
	if o.space != noSpace {
		want.separate = p.separate(o.space, o.dims)
	}
	best, cost := cheapest(p.built, &want, &o.product)
	if other, less := cheapest(p.taken, &want, &o.product); less < cost {
		return other, less
	}
	return best, cost
}

// workOf estimates the work of building an option.
func (p *planner) workOf(o *option) float64 {
	if o.built || o.anyway {
		return 0
	}
	parent, work := p.source(o)
	if o.space == noSpace {
		work = columnWork * parent.cells * float64(o.dims.count()+len(p.Lanes))
	}
	if o.tier == 0 && parent.cells >= p.coreCells && 4*o.cells < p.scaffoldCells() {
		work *= p.passes[o.space+1]
	}
	if o.space == noSpace || o.tier > 0 {
		work += cellWork * max(0, o.cells-cachedCells)
	}
	return work + o.writing
}
