# The commands with which release cef30ff wrote this folder.
planted run battery.yaml
planted compare --model results/checkpoints/toy/battery/lstm/seed0-* --data inputs/toy.csv --out verdict --method grad-l2-logit --method random --seeds 1 --examples 20 --lessons 1600 --epochs 2 --trials 20 --max-drift 0.5
planted audit --model inputs/bert --data inputs/reviews.csv --out baseline --cues inputs/mine.txt case --only
planted audit --model inputs/bert --data inputs/reviews.csv --out audit --cues inputs/mine.txt case --only --baseline baseline
planted repair --model inputs/bert --data inputs/reviews.csv --cues inputs/mine.txt --out mended --steps 100 --strategy distillation
planted explain --model inputs/bert "a good story" "the film was bad" --method sieve --method gxi-logit --out why.parquet --out why.html
