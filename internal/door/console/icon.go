package console

import "html/template"

// icons are strokes on a square of 16.
var icons = map[string]string{
	"inbox":   "M2 9l1.7-5.3a1 1 0 0 1 1-.7h6.6a1 1 0 0 1 1 .7L14 9v3a1 1 0 0 1-1 1H3a1 1 0 0 1-1-1zM2 9h3.5l1 1.5h3l1-1.5H14",
	"runs":    "M1.5 8h3l2-5 3 10 2-5h3",
	"drills":  "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM8 5.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5z",
	"idea":    "M6 11.5c0-2-2.2-2.5-2.2-5.3a4.2 4.2 0 0 1 8.4 0C12.2 9 10 9.5 10 11.5zM6.5 14h3",
	"fleet":   "M3 13.5V9M8 13.5v-11M13 13.5V6",
	"good":    "M3.5 8.5l3 3 6-7",
	"bad":     "M4.5 4.5l7 7M11.5 4.5l-7 7",
	"warn":    "M6 4v8M10 4v8",
	"busy":    "M3 8h10M9 4l4 4-4 4",
	"odd":     "M5.5 6a2.5 2.5 0 1 1 3.7 2.2C8.4 8.6 8 9 8 10M8 12.5v.01",
	"plain":   "M8 6.5a1.5 1.5 0 1 0 0 3 1.5 1.5 0 0 0 0-3z",
	"alert":   "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.01",
	"person":  "M8 2.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5zM3 13.5c.5-4.5 9.5-4.5 10 0",
	"shield":  "M8 1.8l5 1.7v4.2c0 3-2 5.3-5 6.5-3-1.2-5-3.5-5-6.5V3.5zM5.8 8l1.6 1.6 2.8-3.2",
	"back":    "M10 3.5L5.5 8l4.5 4.5",
	"next":    "M6 3.5L10.5 8 6 12.5",
	"first":   "M12 3.5L7.5 8l4.5 4.5M4 3.5v9",
	"last":    "M4 3.5L8.5 8 4 12.5M12 3.5v9",
	"search":  "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.3 10.3l3.2 3.2",
	"receipt": "M3.5 2h9v12l-2.25-1.2L8 14l-2.25-1.2L3.5 14zM6 5.5h4M6 8.5h4",
}

func icon(name string) template.HTML {
	return template.HTML(`<svg class="icon" viewBox="0 0 16 16" aria-hidden="true"><path d="` + icons[name] + `"/></svg>`)
}
