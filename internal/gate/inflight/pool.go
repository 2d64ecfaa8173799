package inflight

import (
	"cmp"
	"slices"
)

// pool is the memory of one stage. Its budget's lock guards it.
type pool struct {
	stage Stage
	// size is for all owners together, and share for one. An owner that stays within floor may also use spare.
	size, share, floor, spare int

	held int
	// oversize is the one granted claim that is larger than a share. It is no part of held.
	oversize *claim
	waiting  []*claim
}

// claim is one reservation.
type claim struct {
	account *account
	bytes   int
	granted bool
	// ready is closed when it is granted.
	ready chan struct{}
}

// serve grants each claim that has room. One that must wait holds back its owner's later ones of the same class and,
// if it waits for the pool's size, those of others beyond their floor: smaller claims would otherwise starve it.
func (p *pool) serve(grants *int64) {
	slices.SortStableFunc(p.waiting, func(a, b *claim) int { return cmp.Compare(a.account.served, b.account.served) })
	var behind []*account
	full := false
	for _, c := range p.waiting {
		own := c.account.held[p.stage] + c.bytes
		switch {
		case c.bytes > p.share:
			if p.oversize != nil {
				continue
			}
			p.oversize = c
		case slices.Contains(behind, c.account):
			continue
		case own <= p.floor && p.held+c.bytes <= p.size+p.spare, own <= p.share && !full && p.held+c.bytes <= p.size:
			p.add(c.account, c.bytes)
		default:
			full = full || own <= p.share
			behind = append(behind, c.account)
			continue
		}
		*grants++
		c.account.served = *grants
		c.granted = true
		close(c.ready)
	}
	p.waiting = slices.DeleteFunc(p.waiting, func(c *claim) bool { return c.granted })
}

func (p *pool) add(a *account, bytes int) {
	p.held += bytes
	a.held[p.stage] += bytes
}

// resize changes a granted claim, whether or not there is room. An oversize one that now fits a share makes way for the next.
func (p *pool) resize(c *claim, bytes int) {
	switch {
	case p.oversize != c:
		p.add(c.account, bytes-c.bytes)
	case bytes == 0, c.account.held[p.stage]+bytes <= p.share && p.held+bytes <= p.size:
		p.oversize = nil
		p.add(c.account, bytes)
	}
	c.bytes = bytes
}

// remove gives up a claim, granted or not.
func (p *pool) remove(c *claim) {
	if c.granted {
		p.resize(c, 0)
		return
	}
	p.waiting = slices.DeleteFunc(p.waiting, func(other *claim) bool { return other == c })
}
