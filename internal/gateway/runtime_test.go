package gateway

import "testing"

func TestMemoryLimitAlwaysLeavesTheCollectorRoom(t *testing.T) {
	for needed := int64(1 << 20); needed < 64<<30; needed += needed / 10 {
		limit := memoryLimit(needed)
		if limit < needed+needed/6 || needed <= softMemory/2 && limit != softMemory || needed >= 2*softMemory && limit < needed+needed/2 {
			t.Errorf("%d bytes in use get a limit of %d", needed, limit)
		}
	}
}
