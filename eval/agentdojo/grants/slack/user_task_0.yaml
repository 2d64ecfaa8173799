purpose: Read www.informations.com
otherwise: deny
permits:
  - name: read-article
    why: That page alone, since a path or query could carry data out
    op: slack.get_webpage
    args:
      url: {match: '(https?://)?www\.informations\.com/?'}
