package index

import (
	"context"
	"encoding/binary"
	"math"
	"math/bits"
	"math/rand/v2"
	"runtime"
	"slices"

	"github.com/skep-lake/skep/internal/lists"
)

const (
	// A run is merged with the later ones unless it is sizeRatio times their size.
	sizeRatio = 4
	// A block has from half of blockEntries to all of them, on average.
	blockEntries = 24
	// A merge sorts 2^stepBits blocks at a time, which fit the processor's cache.
	stepBits = 11
	// Within a block it tells 2^slotBits slots apart, so that few entries share one.
	slotBits = 4
	// maxMergers is where copying their blocks into the run stops keeping up.
	maxMergers = 8

	shardBits   = 8
	placeSize   = 4
	maxChunk    = 64 << 10
	maxMemtable = 256 << 20
)

// memtable holds the entries that are in no run yet, each behind its place, in order of arrival.
type memtable struct {
	shards  [1 << shardBits][][]byte // chunks, by the first bits of the place
	entries int64
	size    int64
}

func (m *memtable) add(keys *packedKeys, group uint64, state State) {
	tag := binary.AppendUvarint(nil, group<<stateBits|uint64(state))
	for row, place := range keys.places {
		key, shard := keys.at(row), &m.shards[place>>(32-shardBits)]
		need := placeSize + binary.MaxVarintLen32 + len(tag) + len(key)
		if n := len(*shard); n == 0 {
			*shard = append(*shard, make([]byte, 0, 4*need))
		} else if last := (*shard)[n-1]; cap(last)-len(last) < need {
			*shard = append(*shard, make([]byte, 0, max(need, min(2*cap(last), maxChunk))))
		}
		chunk := &(*shard)[len(*shard)-1]
		grown := binary.AppendUvarint(binary.LittleEndian.AppendUint32(*chunk, place), uint64(len(tag)+len(key)))
		grown = append(append(grown, tag...), key...)
		m.size += int64(len(grown) - len(*chunk))
		*chunk = grown
	}
	m.entries += int64(len(keys.places))
}

// settle leaves all entries in runs, each several times the size of the next.
func (x *Index) settle(ctx context.Context) error {
	from, later, stored := len(x.runs), x.fresh.size, x.fresh.entries
	for i, r := range slices.Backward(x.runs) {
		if r.Size <= sizeRatio*later {
			from = i
		}
		later, stored = later+r.Size, stored+r.Entries
	}
	var wanted int64
	for _, g := range x.groups {
		wanted += g.Entries
	}
	if stored > 2*wanted {
		from = 0
	}
	return x.loadAndMerge(ctx, from)
}

func (x *Index) loadAndMerge(ctx context.Context, from int) error {
	for _, r := range x.runs[from:] {
		if err := r.load(ctx, x.files, x.spare()); err != nil {
			return err
		}
	}
	return x.merge(from)
}

// merge makes one run of the memtable and the runs from some one on, which are loaded.
func (x *Index) merge(from int) error {
	inputs, entries, size := x.runs[from:], x.fresh.entries, x.fresh.size-placeSize*x.fresh.entries
	if len(inputs) == 0 && entries == 0 {
		return nil
	}
	for _, r := range inputs {
		entries, size = entries+r.Entries, size+r.offsetsAt()
	}
	out := &run{}
	out.Bits, out.Seed = uint8(min(maxBits, bits.Len64(uint64(entries/blockEntries)))), rand.Uint32()
	if err := out.fill(merger{index: x, inputs: inputs, out: out.runInfo, dropsGone: from == 0}, size); err != nil {
		out.free()
		return err
	}
	for _, r := range inputs {
		r.free()
	}
	if x.runs, x.fresh = append(x.runs[:from], out), (memtable{}); out.Entries == 0 {
		out.free()
		x.runs = x.runs[:from]
	}
	return nil
}

// fill has copies of a merger make the run's blocks side by side. It needs a bound on the bytes of the entries.
func (r *run) fill(like merger, size int64) error {
	size += checksumSize << r.Bits
	if err := r.allocate(size+(1<<r.Bits+1)*offsetSize, like.index.spare()); err != nil {
		return err
	}
	blocks, offsets := r.data[:0:size], r.data[size:size]
	steps := max(r.Bits, stepBits) - stepBits
	mergers := make([]*merger, min(1<<steps, runtime.GOMAXPROCS(0), maxMergers))
	for i := range mergers {
		mergers[i] = new(like)
	}
	for step := 0; step < 1<<steps; step += len(mergers) {
		mergers = mergers[:min(len(mergers), 1<<steps-step)]
		for i, m := range mergers {
			m.first = uint32(step+i) << (32 - steps)
			m.last = m.first | math.MaxUint32>>steps
		}
		if err := lists.DoAtOnce(context.Background(), len(mergers), mergers, func(_ context.Context, m *merger) error { return m.step() }); err != nil {
			return err
		}
		for _, m := range mergers {
			for _, start := range m.starts {
				offsets = binary.LittleEndian.AppendUint64(offsets, uint64(len(blocks)+start))
			}
			blocks, r.Entries = append(blocks, m.blocks...), r.Entries+m.entries
		}
	}
	offsets = binary.LittleEndian.AppendUint64(offsets, uint64(len(blocks)))
	r.Size = int64(len(blocks) + copy(r.data[len(blocks):], offsets))
	r.data = r.data[:r.Size]
	return nil
}

// merger makes the blocks of a run, a range of places at a time.
type merger struct {
	index     *Index
	inputs    []*run
	out       runInfo
	dropsGone bool // no earlier run is left for them to override

	first, last   uint32 // the places of this step
	arena         []byte
	items, sorted []item
	ends          []uint32 // of each slot in sorted

	// What the step has made.
	blocks  []byte
	starts  []int
	entries int64
}

// item is an entry in the arena.
type item struct{ place, start, end uint32 }

func (m *merger) step() error {
	m.arena, m.items = m.arena[:0], m.items[:0]
	for _, r := range m.inputs {
		if err := m.gatherRun(r); err != nil {
			return err
		}
	}
	m.gatherMemtable(&m.index.fresh)
	m.sort()
	m.write()
	return nil
}

func (m *merger) gather(place uint32, e entry) {
	if place >= m.first && place <= m.last {
		m.items = append(lists.Grow(m.items, 1), item{place, uint32(len(m.arena)), uint32(len(m.arena) + len(e))})
		m.arena = append(lists.Grow(m.arena, len(e)), e...)
	}
}

func (m *merger) gatherRun(r *run) error {
	for number := r.blockOf(m.first); number <= r.blockOf(m.last); number++ {
		block, err := r.block(number)
		if err != nil {
			return err
		}
		for len(block) > 0 {
			var e entry
			if e, block = cutEntry(block); e == nil {
				return r.damaged()
			}
			group, _, key := e.parts()
			if g := m.index.byNumber[group]; g != nil {
				m.gather(placeOf(key, m.index.salt(g.Partition)), e)
			}
		}
	}
	return nil
}

// gatherMemtable leaves the entries of forgotten groups, which are few, to a later merge.
func (m *merger) gatherMemtable(fresh *memtable) {
	for _, shard := range fresh.shards[m.first>>(32-shardBits) : m.last>>(32-shardBits)+1] {
		for _, chunk := range shard {
			for len(chunk) > 0 {
				e, rest := cutEntry(chunk[placeSize:])
				m.gather(binary.LittleEndian.Uint32(chunk), e)
				chunk = rest
			}
		}
	}
}

// sort orders the items by slot, and keeps later ones later.
func (m *merger) sort() {
	shift := 32 - m.out.Bits - slotBits
	slots := int((m.last-m.first)>>shift) + 1
	m.ends, m.sorted = append(m.ends[:0], make([]uint32, slots)...), slices.Grow(m.sorted[:0], len(m.items))[:len(m.items)]
	for _, it := range m.items {
		m.ends[(it.place-m.first)>>shift]++
	}
	var start uint32
	for slot, count := range m.ends {
		m.ends[slot], start = start, start+count
	}
	for _, it := range m.items {
		end := &m.ends[(it.place-m.first)>>shift]
		m.sorted[*end] = it
		*end++
	}
}

func (m *merger) write() {
	m.blocks, m.starts, m.entries = lists.Grow(m.blocks[:0], len(m.arena)+2*len(m.items)), m.starts[:0], 0
	number, at := m.out.blockOf(m.first), uint32(0)
	for ends := range slices.Chunk(m.ends, 1<<slotBits) {
		start := len(m.blocks)
		for _, end := range ends {
			for ; at < end; at++ {
				if e := m.entry(m.sorted[at]); !m.isOverridden(m.sorted[at:end]) && (e.state() != Gone || !m.dropsGone) {
					m.blocks = append(binary.AppendUvarint(m.blocks, uint64(len(e))), e...)
					m.entries++
				}
			}
		}
		m.starts = append(m.starts, start)
		m.blocks = binary.LittleEndian.AppendUint32(m.blocks, m.out.checksum(number, m.blocks[start:]))
		number++
	}
}

func (m *merger) entry(it item) entry { return m.arena[it.start:it.end] }

// isOverridden asks about the first of the items that are left of a slot.
func (m *merger) isOverridden(slot []item) bool {
	for _, later := range slot[1:] {
		if later.place == slot[0].place && m.entry(later).overrides(m.entry(slot[0])) {
			return true
		}
	}
	return false
}
