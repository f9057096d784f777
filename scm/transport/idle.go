package transport

// CloseIdleConnections is what http.Client's method of that name calls. A Base
// that was given to us is its owner's to close.
func (l *layer) CloseIdleConnections() {
	if n, ours := l.opts.Base.(*network); ours {
		n.plain.CloseIdleConnections()
		secure, _ := n.secure() // With an error too, there is a transport.
		secure.CloseIdleConnections()
	}
}
