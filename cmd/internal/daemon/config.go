package daemon

import (
	"bytes"
	"cmp"
	"context"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/tfbump/tfbump/updater/config"
)

// configPoll is how often the file is read. Reading sees every way to replace
// it, a ConfigMap's swapped symlink included, which file events do not.
const configPoll = 2 * time.Second

// settings is a config that the daemon can run.
type settings struct {
	*config.Config
	content []byte
	next    func(time.Time) time.Time
}

func (d *Daemon) load(content []byte) error {
	cfg, err := d.ParseConfig(content)
	if err != nil {
		return err
	}
	next, err := schedule(cfg)
	if err != nil {
		return err
	}
	d.settings.Store(&settings{cfg, content, next})
	return nil
}

func schedule(cfg *config.Config) (next func(time.Time) time.Time, err error) {
	times, err := cron.ParseStandard(cmp.Or(cfg.Schedule, "@hourly"))
	if err != nil {
		return nil, err
	}
	zone, err := time.LoadLocation(cfg.Timezone)
	return func(now time.Time) time.Time { return times.Next(now.In(zone)) }, err
}

// watchConfig takes a change once two readings agree: half of a file that is
// being written may be valid, yet lack the rules that hold updates back.
func (d *Daemon) watchConfig(ctx context.Context) {
	var previous []byte
	var refusal string
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(configPoll):
		}
		content, err := d.ReadConfig()
		if !bytes.Equal(content, previous) {
			previous = content
			continue
		}
		if err == nil && !bytes.Equal(content, d.settings.Load().content) {
			if err = d.load(content); err == nil {
				d.Log.Info("config reloaded")
				signal(d.reloaded)
			}
		}
		if err == nil {
			refusal = ""
			d.metrics.configValid.Set(1)
		} else if err.Error() != refusal {
			refusal = err.Error()
			d.metrics.configValid.Set(0)
			d.Log.Error("config refused: keeping the last good one", "error", err)
		}
	}
}

// signal leaves word on a channel with room for one, unless word is waiting.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
