package value

// What the parts of a value take on the heap, in bytes.
const (
	itemBytes   = 20  // an item of a list, with its share of the list's spare capacity
	stringBytes = 16  // a string or a number, without its text
	listBytes   = 24  // a list, without its items
	objectBytes = 48  // an empty object
	groupBytes  = 288 // the room for an object's first fields, which comes all at once
	groupFields = 8   // how many fields that room holds
	fieldBytes  = 72  // a field of a larger object, with its share of the spare capacity
)

// textBytes is what the allocator gives for n bytes of text.
func textBytes(n int) int { return (n + 7) &^ 7 }

// FootprintOfList is what a list of so many items takes, without the items' values.
func FootprintOfList(items int) int { return listBytes + items*itemBytes }

// FootprintOfObject is what an object of so many fields takes, without its keys' text and its fields' values.
func FootprintOfObject(fields int) int {
	switch {
	case fields == 0:
		return objectBytes
	case fields <= groupFields:
		return objectBytes + groupBytes
	}
	return objectBytes + fields*fieldBytes
}

// Footprint estimates the bytes of memory that a value takes. A part that occurs twice counts twice. It allocates nothing.
func Footprint(v any) (bytes int) {
	switch v := v.(type) {
	case string:
		return stringBytes + textBytes(len(v))
	case Number:
		return stringBytes + textBytes(len(v))
	case []any:
		bytes = FootprintOfList(len(v))
		for _, item := range v {
			bytes += Footprint(item)
		}
	case map[string]any:
		bytes = FootprintOfObject(len(v))
		for key, field := range v {
			bytes += textBytes(len(key)) + Footprint(field)
		}
	}
	return bytes
}

// FootprintOfJSON estimates the [Footprint] of what data would be parsed into, in one pass that allocates nothing.
// It does not check data. The estimate is exact for JSON with no escapes, and higher for JSON with some.
func FootprintOfJSON[Text ~string | ~[]byte](data Text) (bytes int) {
	// open holds the lists and objects that have begun, by depth. Those that nest deeper than it has room for share its last place.
	var open [2 * MaxDepth]container
	depth := 0
	inner := &open[0]
	for i := 0; i < len(data); i++ {
		switch c := data[i]; c {
		case '[', '{':
			bytes += inner.addValue()
			depth++
			inner = &open[min(depth, len(open)-1)]
			*inner = container{isList: c == '['}
			if inner.isList {
				bytes += listBytes
			} else {
				bytes += objectBytes
			}
		case ']', '}':
			depth = max(depth-1, 0)
			inner = &open[min(depth, len(open)-1)]
		case ':':
			// The string before it was counted as a value, and is a key.
			bytes += inner.addField() - stringBytes
		case '"':
			end := endOfString(data, i+1)
			bytes += inner.addValue() + stringBytes + textBytes(end-i-1)
			i = end
		case 't', 'f', 'n':
			bytes += inner.addValue()
		case '-', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9':
			end := endOfNumber(data, i+1)
			bytes += inner.addValue() + stringBytes + textBytes(end-i)
			i = end - 1
		}
	}
	return bytes
}

// container is a list or an object that [FootprintOfJSON] is reading.
type container struct {
	isList bool
	fields int
}

// addValue gives the bytes by which one more value makes the container itself grow.
func (c *container) addValue() int {
	if c.isList {
		return itemBytes
	}
	return 0
}

// addField gives the bytes by which one more field makes the container itself grow.
func (c *container) addField() int {
	c.fields++
	return FootprintOfObject(c.fields) - FootprintOfObject(c.fields-1)
}

// endOfString finds the quote that closes a string, or else the end of data.
func endOfString[Text ~string | ~[]byte](data Text, i int) int {
	for ; i < len(data); i++ {
		switch data[i] {
		case '"':
			return i
		case '\\':
			i++
		}
	}
	return len(data)
}

// endOfNumber finds the first byte that is no part of a number.
func endOfNumber[Text ~string | ~[]byte](data Text, i int) int {
	for ; i < len(data); i++ {
		c := data[i]
		if (c < '0' || c > '9') && c != '.' && c != 'e' && c != 'E' && c != '+' && c != '-' {
			break
		}
	}
	return i
}
