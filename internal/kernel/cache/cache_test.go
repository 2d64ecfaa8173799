package cache_test

import (
	"testing"

	"behest/internal/kernel/cache"
)

func TestACacheForgetsTheLeastRecentlyUsedToStayWithinItsBytes(t *testing.T) {
	c := cache.New[string, int](10_000)
	c.Add("used", 1, 4000)
	c.Add("unused", 2, 4000)
	c.Add("unused", 2, 4000)
	c.Get("used")
	c.Add("new", 3, 4000)
	c.Add("huge", 4, 10_000)
	for key, want := range map[string]bool{"used": true, "unused": false, "new": true, "huge": false} {
		if _, kept := c.Get(key); kept != want {
			t.Errorf("%s is kept: %v", key, kept)
		}
	}
}
