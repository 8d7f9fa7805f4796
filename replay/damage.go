package replay

import "holdfast/wal"

// writeOff counts as skipped the deliveries that j handed over and that neither are open nor have
// ended, as damage leaves them. The job could not finish otherwise.
func (r *Runner) writeOff(j *job) error {
	return r.o.Store.Apply(func(tx *wal.Tx) error {
		missing := j.Handed
		for _, class := range [...]wal.Class{wal.JobOpen, wal.JobDelivered, wal.JobFailed, wal.JobSkipped} {
			missing -= tx.Count(wal.Bucket{Class: class, Name: j.ID})
		}
		if missing == 0 {
			return nil
		}
		j.Handed -= missing
		j.skip(string(skipDamaged), missing)
		return j.save(tx)
	})
}

// skipBatch passes over the rest of a batch of the selection that cannot be read.
func (r *Runner) skipBatch(j *job) error {
	n := min(j.Selected-j.Done, batchSize-j.Done%batchSize)
	j.skip(string(skipDamaged), n)
	j.Done += n
	return r.o.Store.Apply(j.save)
}
