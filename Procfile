release: rota migrate
web: rota web --host 0.0.0.0
scheduler: rota scheduler
worker: rota worker
