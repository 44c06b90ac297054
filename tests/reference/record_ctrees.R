# Draws random data, and records partykit's trees on them. Run it from the top of the checkout:
#   Rscript tests/reference/record_ctrees.R 1 40 tests/reference/ctrees.json.xz
# The numbers are the first seed and the last. It needs partykit 1.2.27 or later.
suppressMessages({library(partykit); library(jsonlite)})
stopifnot(packageVersion("partykit") >= "1.2.27")
arguments <- commandArgs(TRUE)

draw_data <- function(response, has_gaps) {
  n <- sample(60:300, 1)
  smooth <- round(rnorm(n), 4)
  d <- data.frame(
    smooth = smooth,
    skewed = round(rexp(n), 4),
    steps = round(2 * smooth + rnorm(n)),
    colour = factor(sample(letters[1:sample(3:6, 1)], n, TRUE)),
    flag = factor(sample(c("no", "yes"), n, TRUE)),
    size = cut(smooth + rnorm(n), c(-Inf, -1, 0, 1, Inf), c("s", "m", "l", "xl"), ordered = TRUE)
  )
  effects <- cbind(smooth, d$skewed, rnorm(6)[d$colour], d$flag == "yes", as.numeric(d$size))
  value <- drop(effects %*% rnorm(5, sd = 0.7)) + rnorm(n)
  in_bands <- function(k) cut(rank(value + rnorm(n, sd = 0.01)), k, paste0("c", 1:k))
  if (has_gaps) for (name in names(d)[-1]) d[[name]][runif(n) < 0.15] <- NA
  d$y <- switch(response,
    numeric = round(value, 4), two = in_bands(2), several = in_bands(4),
    ordinal = as.ordered(in_bands(5))
  )
  d
}

record <- function(seed) {
  set.seed(seed)
  response <- c("numeric", "two", "numeric", "two", "several", "ordinal")[seed %% 6 + 1]
  has_gaps <- seed %% 5 == 0
  d <- draw_data(response, has_gaps)
  settings <- list(
    alpha = sample(c(0.01, 0.05, 0.05, 0.3), 1), minsplit = sample(c(10, 20, 20, 40), 1),
    minbucket = sample(c(3, 7, 7, 12), 1)
  )
  control <- do.call(ctree_control, c(settings, minprob = 0, splittry = 99))
  tree <- ctree(y ~ ., d, control = control)
  ends <- predict(tree, type = "node")
  describe <- function(id) {
    rows <- which(ends %in% nodeids(tree, id, terminal = TRUE))
    node <- node_party(tree[[id]])
    p_value <- info_node(node)$p.value
    # That is the least, even where its predictor had no allowed cut and another was split.
    if (!is.terminal(node)) {
      p_value <- info_node(node)$criterion["p.value", names(tree$data)[varid_split(split_node(node))]]
    }
    list(rows = I(rows - 1), p_value = if (length(p_value)) unname(p_value) else NA)
  }
  list(
    seed = seed, response = response, has_gaps = has_gaps, settings = settings, data = as.list(d),
    levels = lapply(Filter(is.factor, d), levels), ordered = I(names(Filter(is.ordered, d))),
    root_tests = as.list(info_node(node_party(tree))$criterion["p.value", ]),
    nodes = lapply(nodeids(tree), describe)
  )
}

records <- lapply(as.integer(arguments[1]):as.integer(arguments[2]), record)
file <- xzfile(arguments[3], "w")
writeLines(toJSON(records, auto_unbox = TRUE, digits = NA, na = "null"), file)
close(file)
