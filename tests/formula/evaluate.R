# Rscript evaluate.R data.csv expressions.txt answers.json
library(jsonlite)
paths <- commandArgs(TRUE)
invisible(Sys.setlocale("LC_COLLATE", "C"))
data <- read.csv(paths[1], na.strings = "", colClasses = c(b = "logical", k = "double", a.b = "double"))
data$g <- factor(data$g, c("red", "blue", "green", "unused"))
data$o <- ordered(data$o, c("low", "mid", "high"))

# R's remainder is inexact once the quotient passes 2^52, so there it is no reference.
watched <- new.env()
watched$`%%` <- function(x, y) {
  if (any(is.finite(x / y) & abs(x / y) > 2^52)) watched$is_inexact <- TRUE
  base::`%%`(x, y)
}

answer <- function(text) {
  watched$is_inexact <- FALSE
  value <- suppressWarnings(eval(parse(text = text), data, watched))
  if (watched$is_inexact) {
    list(kind = "inexact")
  } else if (is.factor(value)) {
    list(kind = class(value)[1], values = as.integer(value), levels = I(levels(value)))
  } else if (is.character(value)) {
    list(kind = "text", values = unname(value))
  } else {
    list(kind = "number", values = sprintf("%.17g", as.numeric(value)))
  }
}

answers <- lapply(readLines(paths[2]), function(text) {
  c(text = text, tryCatch(answer(text), error = function(e) list(kind = "error")))
})
writeLines(toJSON(answers, auto_unbox = TRUE, na = "null"), paths[3])
