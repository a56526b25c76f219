#let report = json("content.json")
#let fallbacks = json(bytes(sys.inputs.fonts))
#let (ink, grey, faint, blue) = ("#1c2430", "#56606c", "#dde1e6", "#174a78").map(rgb)

// Text comes in pieces, and a line may break at the empty box between two of them.
#let words(pieces) = pieces.join(box())
#let caption(pieces) = text(9pt, weight: "bold", words(pieces))

#set document(title: report.title, author: report.author, date: none)
#set page(paper: "a4", margin: (x: 19.9mm, y: 20mm), numbering: "1")
#set text(10.5pt, ink, font: ("Libertinus Serif", ..fallbacks), ligatures: false, lang: report.language)
#set text(number-type: "lining", number-width: "tabular", cjk-latin-spacing: none)
#set par(leading: 0.6em, spacing: 0.95em)
#show heading: set block(above: 1.5em, below: 0.8em)
#show heading.where(level: 1): set text(14pt, blue)
#show heading.where(level: 2): set text(11.5pt)

#let banner(body) = block(width: 100%, stroke: (bottom: 1pt + ink), inset: (bottom: 9pt), body)

#let cell(item) = if type(item) == str { item } else {
  let body = words(item.text)
  if item.colour != "" { body = text(rgb(item.colour), body) }
  if item.interval != "" {
    body = [#body#if item.stacked { linebreak() } else { " " }#text(grey, item.interval)]
  }
  if item.margin > 0 { pad(left: item.margin * 1em, body) } else { body }
}

#let grid-of(part, size) = {
  block(sticky: true, above: 1.5em, below: 0.6em, caption(part.caption))
  set text(size * 1pt, top-edge: 0.66em)
  set par(leading: 0.45em)
  set table.cell(breakable: false)
  table(
    columns: part.widths.map(width => width * 1pt),
    align: part.numeric.map(numeric => if numeric { right } else { left }),
    inset: (x: 0.45em, y: 0.5em),
    stroke: (x: none, y: 0.3pt + faint),
    table.header(
      table.hline(stroke: 0.9pt + ink),
      ..part.header.map(((title, limits)) => table.cell(align: bottom, strong({
        words(title)
        if limits != "" { linebreak() + limits }
      }))),
      table.hline(stroke: 0.5pt + ink),
    ),
    ..part.cells.map(cell),
    table.hline(stroke: 0.9pt + ink),
  )
}

#banner({
  par(text(21pt, weight: "bold", words(report.heading)))
  for line in report.subtitles { par(spacing: 0.7em, text(grey, words(line))) }
})

#for it in report.blocks {
  if it.kind == "Heading" {
    if it.new-page { pagebreak(weak: true) }
    heading(level: it.level, words(it.text))
  } else if it.kind == "AppendixStart" {
    pagebreak(weak: true)
    banner(heading(text(17pt, ink, words(it.text))))
  } else if it.kind == "Paragraph" {
    block(sticky: it.sticky, par([#words(it.text)]))
  } else if it.kind == "Callout" {
    block(width: 100%, inset: 8pt, fill: rgb(it.fill), stroke: (left: 2pt + rgb(it.colour)), {
      if it.lead != "" { strong(it.lead + " ") }
      words(it.text)
    })
  } else if it.kind == "Bullets" {
    list(spacing: 0.75em, ..it.items.map(words))
  } else if it.kind == "Facts" {
    let pairs = it.items.map(((label, value)) => (text(grey, words(label)), words(value)))
    grid(columns: (30%, 1fr), column-gutter: 1em, row-gutter: 0.7em, ..pairs.flatten())
  } else if it.kind == "Code" {
    set text(8pt, font: ("DejaVu Sans Mono", ..fallbacks))
    let lines = it.lines.map(words).join(linebreak())
    block(width: 100%, inset: 8pt, fill: rgb("#f4f6f8"), lines)
  } else if it.kind == "Figure" {
    block(breakable: false, width: 100%, above: 1.5em, below: 1.5em, {
      align(center, image(it.file, width: it.width * 1in, alt: it.alt))
      caption(it.caption)
    })
  } else if it.kind == "Table" {
    for (at, part) in it.parts.enumerate() {
      // The note stays with the table's end.
      let is-last = at == it.parts.len() - 1
      block(above: 1.5em, breakable: not part.short, sticky: is-last and part.short, grid-of(part, it.size))
    }
    block(above: 0.6em, below: 1.3em, breakable: false, text(8.5pt, grey, words(it.note)))
  }
}
