package output

import (
	"fmt"
	"sync"
	"time"

	"github.com/tfbump/tfbump/updater/describe/markup"
)

// Progress keeps one line of a terminal up to date, and shows nothing anywhere
// else. What is written through it goes above that line. It is safe for
// concurrent use.
type Progress struct {
	stream Stream
	mu     sync.Mutex
	text   string
	shown  bool
}

// NewProgress returns an idle Progress.
func NewProgress(stream Stream) *Progress { return &Progress{stream: stream} }

// Start shows text, unless the work ends at once, until stop is called.
func (p *Progress) Start(text string) (stop func()) {
	if p.stream.Width == 0 {
		return func() {}
	}
	p.Step(0, 0, text)
	done := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for frame := 0; ; frame++ {
			select {
			case <-done:
				_, _ = p.Write(nil) // Only to clear the line.
				return
			case <-time.After(120 * time.Millisecond):
				p.draw(frame)
			}
		}
	})
	return sync.OnceFunc(func() {
		close(done)
		drawing.Wait()
	})
}

// Step changes the text; total is 0 if it is not known.
func (p *Progress) Step(done, total int, what string) {
	if total > 0 {
		what = fmt.Sprintf("%d/%d %s", done, total, what)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.text = what
}

const clearLine = "\r\x1b[K"

func (p *Progress) draw(frame int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	text := []rune(markup.Plain(p.text))
	for len(text) > 0 && width(string(text)) > p.stream.Width-3 { // A line that wrapped could not be cleared.
		text = text[:min(len(text)-1, p.stream.Width)]
	}
	fmt.Fprint(p.stream, clearLine, p.stream.Paint(Cyan, string(spinner[frame%len(spinner)])), " ", string(text))
	p.shown = true
}

func (p *Progress) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.shown {
		fmt.Fprint(p.stream, clearLine)
		p.shown = false
	}
	return p.stream.Write(data)
}
