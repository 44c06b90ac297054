# Records survfit's curve for each node of some fixed trees. Run it from the top of the checkout:
#   Rscript tests/reference/record_curves.R
# A node is given by its condition, so that R needs no tree: rpart fails on start and stop times.
suppressMessages({library(survival); library(jsonlite)})
cases <- list(
  lung = list("lung", "Surv(time, status)", "sex"),
  weights = list("lung", "Surv(time, status)", "sex", weights = "age / 50"),
  zero_weights = list("lung", "Surv(time, status)", "sex", weights = "age %% 3"),
  ties = list("gbsg", "Surv(ceiling(rfstime / 365), status)", "grade"),
  rotterdam = list("rotterdam", "Surv(dtime, death)", "grade"),
  heart = list("heart", "Surv(start, stop, event)", "surgery"),
  transplant = list("heart", "Surv(start, stop, event)", "transplant", weights = "1 + year / 3"),
  cgd = list("cgd", "Surv(tstart, tstop, status)", "enum > 1"),
  ages = list("flchain", "Surv(age, age + futime / 365.25, death)", "sex", weights = "kappa")
)
describe <- function(y, w) {
  fit <- survfit(y ~ 1, weights = w, robust = FALSE, conf.int = 0.9)
  steps <- summary(fit)
  list(
    time = I(steps$time), survival = I(steps$surv), lower = I(steps$lower), upper = I(steps$upper),
    at_risk = I(steps$n.risk), end = max(fit$time), events = steps$table[["events"]],
    medians = unname(tail(steps$table, 3))
  )
}
record <- function(case) {
  data <- get(case[[1]])
  value <- function(text) eval(parse(text = text), data)
  w <- if (is.null(case$weights)) rep(1, nrow(data)) else value(case$weights)
  y <- suppressWarnings(value(case[[2]]))
  is_used <- w > 0 & !is.na(y)
  rows <- c(list(all = which(is_used)), split(which(is_used), value(case[[3]])[is_used]))
  list(
    data = case[[1]], response = case[[2]], by = case[[3]], weights = case$weights,
    curves = lapply(rows, function(own) c(row = own[1] - 1, describe(y[own], w[own])))
  )
}
# Every pattern of events among a few rows, for curves that rest at exactly a half or reach 0.
small <- lapply(0:63, function(pattern) {
  status <- as.integer(intToBits(pattern))[1:6]
  fit <- survfit(Surv(1:6, status) ~ 1, conf.int = 0.9)
  list(status = status, medians = unname(tail(summary(fit)$table, 3)))
})
file <- xzfile("tests/reference/curves.json.xz", "w")
records <- list(cohorts = lapply(cases, record), small = small)
writeLines(toJSON(records, auto_unbox = TRUE, digits = I(12), na = "null", null = "null"), file)
close(file)
