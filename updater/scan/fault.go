package scan

// Fault is the error of a file that does not parse, which reading again will not mend.
type Fault struct{ Note }

func (f Fault) Error() string { return f.String() }
