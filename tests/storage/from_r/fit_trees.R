# Fits trees, saves each, and records what R predicts and prints for it in answers.json.xz.
#
#   Rscript fit_trees.R files         writes the files that are kept; use a UTF-8 locale
#   Rscript fit_trees.R FOLDER 200    writes 200 random fits
suppressMessages({
  library(rpart)
  library(survival)
})
arguments <- commandArgs(TRUE)
setwd(arguments[1])
answers <- list(rows = list(), fits = list())

make_rows <- function(n, gaps) {
  pick <- function(values) sample(values, n, TRUE)
  rows <- data.frame(
    x = round(rnorm(n), 2), size = round(rexp(n) + 0.1, 1), count = pick(1:5),
    flag = pick(c(TRUE, FALSE)), town = pick(c("Zürich", "bern", "Genève", "東京")),
    group = factor(pick(c("d", "b", "a", "e")), c("e", "d", "c", "b", "a")),
    grade = ordered(pick(c("low", "mid", "top")), c("none", "low", "mid", "high", "top")),
    day = as.Date("2020-01-01") + pick(0:400), w = round(runif(n, 0.2, 5), 2)
  )
  rows[["âge (years)"]] <- round(50 + 8 * rows$x + rnorm(n, sd = 4))
  signal <- with(rows, x + log(size) + flag + (town == "bern") + (group %in% c("a", "d")) +
    as.integer(grade) / 2 + (day > "2020-08-01") + count %% 2)
  signal <- as.vector(scale(signal))
  rows$y <- round(signal + rnorm(n, sd = 0.3), 3)
  rows$kind <- cut(rows$y, c(-Inf, -0.5, 0.4, Inf), c("petit", "moyen", "élevé"))
  rows$time <- round(rexp(n, exp(signal)) + 0.01, 3)
  rows$status <- pick(c(1, 2, 2))
  rows$events <- rpois(n, rows$size * exp(signal))
  rows$exposure <- rows$size
  for (name in c("x", "size", "count", "flag", "town", "group", "grade", "day", "âge (years)")) {
    rows[runif(n) < gaps, name] <- NA
  }
  rows
}

# Rows to predict. Some have levels that the training rows only declare.
new_rows <- function(name, n) {
  rows <- make_rows(n, 0.3)
  rows$group[1:6] <- "c"
  rows$grade[4:9] <- c("none", "high")
  answers$rows[[name]] <<- rows
}

record <- function(name, fit, rows, write = saveRDS, ...) {
  write(fit, file = name, ...)
  newdata <- answers$rows[[rows]]
  # R cannot predict the probabilities of a response whose last level is unused.
  prob <- tryCatch(unname(predict(fit, newdata, "prob")), error = function(error) NULL)
  answers$fits[[name]] <<- list(
    rows = rows, vector = unname(predict(fit, newdata, "vector")), prob = prob,
    class = if (fit$method == "class") as.character(predict(fit, newdata, "class")),
    print = capture.output(print(fit)), printcp = capture.output(printcp(fit)),
    summary = capture.output(summary(fit)),
    importance = as.list(fit$variable.importance),
    pruned = capture.output(print(prune(fit, 0.03141)))
  )
}

TERMS <- c(
  "log(size)", "sqrt(size + 1)", "I(x^2)", "I(-x / size)", "scale(x)", "scale(size, scale = FALSE)",
  "factor(count)", "ordered(count)", "as.factor(flag)", "I(x > 0 & !flag)", "is.na(size)",
  "cut(x, c(-Inf, -1, 0, 1, Inf))", "cut(size, c(0, 1, 2), right = F, ordered_result = TRUE)",
  "I(town == 'bern')", "I(group %in% c('a', 'b'))", "ifelse(x > 0, 'up', 'down')", "addNA(town)",
  "pmin(x, size, na.rm = TRUE)", "round(`âge (years)`, -1)", "I(count %% 2)", "base::abs(x)",
  "I(day > as.Date('2020-08-01'))", "relevel(factor(town), 'bern')", "as.numeric(x > 0)",
  "factor(count, 1:5, c('a', 'a', 'b', 'c', 'c'))", "interaction(flag, town)"
)
COLUMNS <- c("x", "size", "count", "flag", "town", "group", "grade", "`âge (years)`")
RESPONSES <- list(
  anova = c("y", "log(time)"), class = c("kind", "I(y > 0)", "factor(status)"),
  poisson = c("cbind(exposure, events)", "events"), exp = "Surv(time, status)"
)

fit_at_random <- function(seed) {
  set.seed(seed)
  one <- function(...) sample(list(...), 1)[[1]]
  method <- names(RESPONSES)[seed %% 4 + 1]
  response <- sample(RESPONSES[[method]], 1)
  terms <- sample(c(sample(COLUMNS, one(1, 3, 8)), sample(TERMS, one(0, 2, 5))))
  if (response == "events") terms <- c(terms, "offset(log(exposure))")
  d <- make_rows(one(120, 200, 400), one(0, 0.05, 0.2))
  d$w <- one(1, d$w, d$w * (runif(nrow(d)) > 0.1))
  call <- list(
    as.formula(paste(response, "~", paste(terms, collapse = "+")), globalenv()),
    data = d, weights = quote(w), method = method, cp = one(0.01, 0.002, 0, 0.01, 0.9),
    minsplit = one(6, 20), usesurrogate = one(0, 1, 2, 2), surrogatestyle = one(0, 1),
    maxsurrogate = one(0, 2, 5, 5), maxcompete = one(0, 4), xval = one(0, 3),
    model = one(TRUE, FALSE), x = one(TRUE, FALSE), y = one(TRUE, FALSE)
  )
  if (method == "class") {
    k <- if (response == "kind") 3 else 2
    call$parms <- list(split = one("gini", "information"))
    call$parms$prior <- one(NULL, if (k == 3) c(0.5, 0.25, 0.25) else c(0.25, 0.75))
    call$parms$loss <- one(NULL, matrix(sample(3, k * k, TRUE), k) * (1 - diag(k)))
  } else if (method != "anova") {
    call$parms <- one(NULL, list(shrink = 0.5))
  }
  fit <- do.call("rpart", call)
  fit$call$data <- quote(d)
  if (runif(1) < 0.3) fit <- prune(fit, one(0.02, 0.05, 1))
  rows <- as.character(seed)
  new_rows(rows, 150)
  record(paste0(seed, ".rds"), fit, rows, compress = one(FALSE, "gzip", "bzip2", "xz"), version = one(2, 3))
}

fit_the_kept <- function() {
  keep <- function(name, fit, ...) record(name, fit, "new", ...)
  keep("anova.rds", rpart(y ~ x + flag + town + group + grade + `âge (years)`, d, weights = w))
  keep("class.rds", compress = "xz", rpart(
    kind ~ x + size + group + grade, d, usesurrogate = 1, model = TRUE, x = TRUE,
    parms = list(prior = c(0.5, 0.25, 0.25), loss = matrix(c(0, 1, 3, 2, 0, 1, 1, 2, 0), 3))
  ))
  keep("poisson.rds", compress = "bzip2", version = 2, rpart(
    events ~ x + town + grade + offset(log(exposure)), d, method = "poisson", usesurrogate = 0,
    parms = list(shrink = 0.5), y = FALSE
  ))
  keep("exp.rds", prune(rpart(Surv(time, status) ~ x + size + flag + group, d), 0.03))
  keep("terms.rds", rpart(reformulate(TERMS, "y", env = globalenv()), d, cp = 0.02, maxcompete = 30))
  keep("untyped.rds", rpart(y ~ ifelse(flag, "a", town) + I(group == town) + is.na(grade), d, cp = 0))
  keep("root.rds", rpart(kind ~ x, d, cp = 1), compress = FALSE)
  keep("text.rds", rpart(flag ~ town + y, d, method = "class", na.action = na.omit), ascii = TRUE)
  keep("workspace.RData", rpart(y ~ x, d), write = function(fit, file) save(TERMS, fit, file = file))
  in_function <- function(rows, unused = stop("never used"), ...) {
    in_scope <- list(as.raw(1:3), nlevels, as.environment("package:stats"))
    rpart(y ~ x + group, rows[c("y", "x", "group")])
  }
  suppressWarnings(keep("in_function.rds", compiler::cmpfun(in_function)(d)))
  suppressWarnings(keep("hexadecimal.rds", in_function(d), ascii = NA))
  latin <- transform(d, town = iconv(sub("東京", "bern", town), "UTF-8", "latin1"))
  saveRDS(rpart(y ~ town, latin, cp = 0), "latin1.rds")

  # These print otherwise than in R.
  keep("dates.rds", rpart(y ~ day + flag, d))
  keep("snipped.rds", snip.rpart(rpart(y ~ x + size + grade, d), 2))
  keep("unused_class.rds", rpart(factor(kind, c(levels(kind), "géant")) ~ x + size, d))
  saveRDS(rpart(I(0 * y) ~ x, d), "constant.rds")
  moments <- data.frame(y = rep(0:1, each = 20), hours = as.difftime(1:40, units = "hours"))
  moments$at <- as.POSIXct("2020-06-01 12:00", tz = "Europe/Paris") + moments$hours
  saveRDS(rpart(y ~ at + hours, moments), "times.rds")
  births <- data.frame(y = moments$y, born = as.Date("1960-01-01") + 0:39)
  saveRDS(rpart(y ~ born, births, xval = 0), "births.rds")
  wide <- as.data.frame(diag(1200)[1:2, ])
  saveRDS(rpart(V1 ~ ., wide, minsplit = 2, xval = 0), "wide.rds", compress = "xz")

  # These are refused.
  refuse <- function(name, object) saveRDS(object, paste0("refused_", name, ".rds"))
  with_term <- function(term) rpart(reformulate(term, "y", env = globalenv()), few)
  terms <- c(
    mean = "I(x - mean(x))", cut = "cut(x, 3)", inner_scale = "I(2 * scale(x))",
    quantile = "cut(x, quantile(x))", codes = "as.numeric(group)", order = "I(grade > 'low')",
    labels = "factor(flag, labels = c('no', 'yes'))", poly = "poly(x, 2)", own = "halve(x)",
    days = "I(day + 1)", dollar = "few$x"
  )
  for (name in names(terms)) refuse(name, with_term(terms[[name]]))
  user <- with_term("x")
  user$method <- "user"
  refuse("user", user)
  refuse("lm", lm(y ~ x, few))
  refuse("list", list(with_term("x")))
  # caret's own object is 100 kB, and only its class is read.
  refuse("caret", structure(list(finalModel = with_term("x")), class = c("train", "train.formula")))
  first <- second <- with_term("x")
  save(first, second, file = "refused_two.RData")
}

if (length(arguments) > 1) {
  for (seed in seq_len(as.integer(arguments[2]))) fit_at_random(seed)
} else {
  set.seed(1)
  d <- answers$rows$training <- make_rows(120, 0.08)
  few <- na.omit(d)[1:10, ]
  halve <- function(x) x / 2
  new_rows("new", 150)
  fit_the_kept()
}
file <- xzfile("answers.json.xz", "wb")
json <- jsonlite::toJSON(answers, "columns", auto_unbox = TRUE, digits = NA, na = "null", null = "null")
writeLines(json, file, useBytes = TRUE)
close(file)
