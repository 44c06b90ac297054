# Records R's text for one fit of each of its methods. Run it from the top of the checkout:
#   Rscript tests/reference/record_printouts.R
suppressMessages({library(rpart); library(survival); library(jsonlite)})
fits <- list(
  anova = list("cu.summary", "Price ~ Mileage + Type + Country + Reliability"),
  class = list("kyphosis", "Kyphosis ~ Age + Number + Start"),
  poisson = list("solder.balance", "skips ~ Opening + Solder + Mask + PadType + Panel"),
  exp = list("stagec", "Surv(pgtime, pgstat) ~ age + eet + g2 + grade + gleason + ploidy")
)
record <- function(method) {
  data <- get(fits[[method]][[1]])
  folds <- (seq_len(nrow(data)) - 1) %% 5 + 1
  fit <- rpart(as.formula(fits[[method]][[2]]), data, method = method, xval = folds, x = TRUE)
  fit$call <- quote(rpart())
  types <- c("usual", if (method != "poisson" && method != "exp") c("pearson", "deviance"))
  list(
    data = fits[[method]][[1]], formula = fits[[method]][[2]],
    summary = capture.output(summary(fit)),
    brief_summary = capture.output(summary(fit, cp = 0.05, digits = 4)),
    printcp = capture.output(printcp(fit)),
    print = capture.output(print(fit, digits = 3, minlength = 3, spaces = 4)),
    pruned = capture.output(printcp(prune(fit, 0.05))),
    path = capture.output(path.rpart(fit, c(3, 5))),
    labels = labels(fit), pretty_labels = labels(fit, pretty = TRUE),
    xpred = unname(xpred.rpart(fit, xval = folds)),
    matrix = unname(as.matrix(predict(fit, type = "matrix"))[1:5, , drop = FALSE]),
    residuals = sapply(types, function(type) unname(residuals(fit, type)), simplify = FALSE)
  )
}
file <- xzfile("tests/reference/printouts.json.xz", "w")
writeLines(toJSON(sapply(names(fits), record, simplify = FALSE), auto_unbox = TRUE, digits = I(12)), file)
close(file)
